#include "bench/command.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cmath>
#include <exception>
#include <iostream>
#include <iterator>
#include <sstream>
#include <vector>

#include "kiln/error.hpp"

namespace kiln::bench {
namespace {

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

void check_flags(const Settings& settings) {
  if (settings.in_place && settings.benchmark != "matvec" && settings.benchmark != "quant")
    throw Error(ErrorKind::invalid_input, "--in-place is only for the benchmarks matvec and quant");
  if (settings.budget_s && (settings.benchmark == "advisor" || settings.benchmark == "launch"))
    throw Error(ErrorKind::invalid_input, "the benchmark " + settings.benchmark + " takes no --budget");
  if (settings.budget_s && settings.benchmark == "sass")
    throw Error(ErrorKind::invalid_input, "--budget is for the timed benchmarks; sass tunes nothing");
  if (settings.budget_s && (!std::isfinite(*settings.budget_s) || *settings.budget_s < 0))
    throw Error(ErrorKind::invalid_input, "--budget takes a number of seconds, 0 or more");
  if (!settings.recordings.empty() && settings.benchmark != "search")
    throw Error(ErrorKind::invalid_input, "--recordings is only for the benchmark search");
  if (settings.stand_in && settings.benchmark != "gpu" && settings.benchmark != "launch")
    throw Error(ErrorKind::invalid_input, "--stand-in is only for the benchmarks gpu and launch");
}

int run(int argc, char** argv, const std::function<std::string(const Settings&)>& benchmark) {
  Settings settings;
  std::vector<std::string> filter;
  CLI::App app("Sets kiln beside its peers.", "bench/run");
  app.add_option("benchmark", settings.benchmark)
      ->required()
      ->check(CLI::IsMember({"matvec", "quant", "ops", "gpu", "sass", "compile", "trust", "search", "advisor",
                             "launch", "opencl"}));
  app.add_option("--filter", filter);
  app.add_option("--cache", settings.cache)->take_last();
  app.add_option("--peers", settings.peers)->take_last();
  app.add_option("--recordings", settings.recordings);
  app.add_option("--seeds", settings.seeds)->check(CLI::PositiveNumber);
  app.add_option("--budget", settings.budget_s);
  app.add_flag("--json", settings.json);
  app.add_flag("--list", settings.list)->excludes("--json");
  app.add_flag("--in-place", settings.in_place);
  app.add_flag("--stand-in", settings.stand_in);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  settings.filter = fmt::format("{}", fmt::join(filter, " "));
  check_flags(settings);
  return std::cout << benchmark(settings) << std::flush ? 0 : 1;
}

}  // namespace

int run_command(int argc, char** argv, const std::function<std::string(const Settings&)>& benchmark) {
  try {
    return run(argc, argv, benchmark);
  } catch (const std::exception& error) {
    std::cerr << "bench/run: " << error.what() << '\n';
    const auto* own = dynamic_cast<const Error*>(&error);
    return own != nullptr && own->kind() == ErrorKind::invalid_input ? 2 : 1;
  }
}

bool has_words(const std::string& name, const std::string& filter) {
  const std::string padded = " " + lower_case(name) + " ";
  std::istringstream words(lower_case(filter));
  return std::all_of(std::istream_iterator<std::string>(words), {}, [&](const std::string& word) {
    return padded.find(" " + word + " ") != std::string::npos;
  });
}

void refuse_filter(const Settings& settings) {
  throw Error(ErrorKind::invalid_input, fmt::format("no case of {} has all the words '{}'; --list names them",
                                                    settings.benchmark, settings.filter));
}

}  // namespace kiln::bench
