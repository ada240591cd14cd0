// The only file that includes CLI11. One parser knows every flag, so their place on the line does not matter.
#include "tools/kiln/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "tools/kiln/flags.hpp"
#include "tools/kiln/values.hpp"

namespace kiln::cli {
namespace {

constexpr int help_column = 28;

bool takes(const Command& command, const Flag& flag) {
  const std::string listed = fmt::format(" {} ", command.flags);
  return flag.group == FlagGroup::common ||
         listed.find(fmt::format(" {} ", flag.name)) != std::string::npos ||
         (flag.group == FlagGroup::work && listed.starts_with(" WORK "));
}

std::string help_line(std::string_view name, std::string_view value, std::string_view help) {
  return fmt::format("  {:<{}}{}\n", fmt::format("{} {}", name, value), help_column, help);
}

std::string general_help() {
  std::string text =
      "kiln finds the fastest correct kernel for a device and a shape, and remembers it.\n\n"
      "Usage: kiln COMMAND [FLAGS]\n\nCommands:\n";
  for (const Command& command : commands())
    text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text +
         "\n`kiln COMMAND --help` lists a command's flags.\n\n"
         "Example:\n  kiln tune --model qwen2.5-1.5b --quant q4_k_m\n";
}

std::string help_of(const Command& command) {
  std::string text =
      fmt::format("{}.\n\nUsage: kiln {} [FLAGS] {}\n\n", command.summary, command.name, command.operands);
  if (command.flags.starts_with("WORK")) {
    text +=
        "WORK is a GGUF file, a manifest, or --model NAME [--quant MIX], or --op NAME [--quant TYPE] "
        "[--shape "
        "SIZES].\nBeside a file or a preset, --op picks that operation's problems.\n"
        "space, tune, verify, prebuild and export also take FILE.json, a T1 description of your own "
        "kernel.\n\n";
  }
  std::string own;
  std::string common;
  for (const Flag& flag : flags()) {
    if (takes(command, flag))
      (flag.group == FlagGroup::common ? common : own) += help_line(flag.name, flag.value, flag.help);
  }
  if (!own.empty()) text += "Flags:\n" + own + "\n";
  return fmt::format("{}Common flags:\n{}\n{}\n", text, common, command.help);
}

void add_flags(CLI::App& parser) {
  parser.allow_extras()->set_help_flag();
  parser.option_defaults()->ignore_case()->take_all();
  parser.add_flag("-h,--help");
  parser.add_flag("--version");
  for (const Flag& flag : flags()) {
    if (flag.value.empty()) {
      parser.add_flag(std::string(flag.name))->disable_flag_override();
    } else {
      parser.add_option(std::string(flag.name));
    }
  }
}

// What the parser left over: the command's name, its operands, and any unknown flag.
std::vector<std::string> words_of(const CLI::App& parser) {
  std::vector<std::string> words;
  bool flags_ended = false;
  for (const std::string& word : parser.remaining()) {
    if (flags_ended || word.size() < 2 || word[0] != '-') {
      words.push_back(word);
    } else if (word == "--") {
      flags_ended = true;
    } else {
      const Flag& meant = find_named(word.substr(0, word.find('=')), flags(), "flag");
      refuse(fmt::format("unknown flag '{}'; did you mean '{}'?", word, meant.name));
    }
  }
  return words;
}

Arguments arguments_of(const CLI::App& parser, const Command& command) {
  Arguments arguments;
  for (const Flag& flag : flags()) {
    for (const std::string& value : parser.get_option(std::string(flag.name))->results()) {
      if (!takes(command, flag)) {
        refuse(fmt::format("`kiln {0}` does not take {1}; see `kiln {0} --help`", command.name, flag.name));
      }
      // CLI11 takes the next word for the value, whatever it is.
      if (value.starts_with("--")) refuse(fmt::format("{} needs a value before {}", flag.name, value));
      flag.apply(arguments, value);
    }
  }
  return arguments;
}

}  // namespace

CommandLine parse_command_line(int argc, const char* const* argv) {
  CLI::App parser;
  add_flags(parser);
  try {
    parser.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    refuse(fmt::format("{}; see `kiln --help`", error.what()));
  }
  if (parser.count("--version") != 0) return {.text = "kiln " KILN_VERSION "\n"};

  std::vector<std::string> words = words_of(parser);
  bool wants_help = parser.count("--help") != 0;
  if (!words.empty() && same_name(words[0], "help")) {
    wants_help = true;
    words.erase(words.begin());
  }
  if (words.empty() && wants_help) return {.text = general_help()};
  if (words.empty()) refuse("name a command\n\n" + general_help());

  const Command& command = find_named(words[0], commands(), "command");
  if (wants_help) return {.text = help_of(command)};
  CommandLine line{&command, arguments_of(parser, command)};
  line.arguments.operands.assign(words.begin() + 1, words.end());
  return line;
}

}  // namespace kiln::cli
