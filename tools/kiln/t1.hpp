// The commands, where WORK is a T1 description of the user's own kernel.
#pragma once

#include "kiln/device.hpp"
#include "kiln/source_kernel.hpp"
#include "tools/kiln/arguments.hpp"

namespace kiln::cli {

// Refuses the flags that only models and operations take, if so.
bool names_t1(const Arguments& arguments);

Task t1_task(const Arguments& arguments);

int space_of_t1(const Arguments& arguments);
int tune_t1(const Arguments& arguments);
int verify_t1(const Arguments& arguments);
int prebuild_t1(const Arguments& arguments);

std::string source_space_json(const SourceKernel& kernel, std::uint64_t valid);
std::string source_tune_json(const DeviceInfo& device, int compiled, const SourceKernel& kernel,
                             const SourceResult& result);

}  // namespace kiln::cli
