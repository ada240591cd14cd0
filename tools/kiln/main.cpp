// The kiln command. Exit status: 0 done, 1 the work failed, 2 a wrong call or bad input.
#include <csignal>
#include <exception>
#include <new>

#include "kiln/error.hpp"
#include "kiln/process.hpp"
#include "tools/kiln/command_line.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/interrupts.hpp"

int main(int argc, char** argv) {
  using kiln::ErrorKind;
  namespace cli = kiln::cli;
  kiln::serve_if_worker(argc, argv);
  cli::catch_interrupts();
  // A write past the file size limit then fails like any other, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const cli::CommandLine line = cli::parse_command_line(argc, argv);
    if (line.command == nullptr) cli::print(line.text);
    const int status = line.command != nullptr ? line.command->run(line.arguments) : 0;
    cli::end_if_interrupted();
    return status;
  } catch (const kiln::Error& error) {
    cli::note(error.what());
    cli::end_if_interrupted();
    return error.kind() == ErrorKind::invalid_input || error.kind() == ErrorKind::unavailable ? 2 : 1;
  } catch (const std::bad_alloc&) {
    cli::note("out of memory; try a smaller shape or batch");
  } catch (const std::exception& error) {
    cli::note(error.what());
  }
  return 1;
}
