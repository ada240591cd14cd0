// The commands. Each prints its result and returns the exit status, or throws before it has printed anything.
#pragma once

#include <span>
#include <string_view>

#include "tools/kiln/arguments.hpp"

namespace kiln::cli {

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view flags;  // those that it takes besides the common ones; WORK stands for all of WORK's
  std::string_view help;   // ends with an example
  int (*run)(const Arguments&);
};

std::span<const Command> commands();

int devices_command(const Arguments& arguments);
int space_command(const Arguments& arguments);
int tune_command(const Arguments& arguments);
int verify_command(const Arguments& arguments);
int run_command(const Arguments& arguments);
int replay_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int prebuild_command(const Arguments& arguments);
int advise_command(const Arguments& given);
int train_command(const Arguments& arguments);
int profile_command(const Arguments& given);
int report_command(const Arguments& arguments);
int cache_command(const Arguments& arguments);

}  // namespace kiln::cli
