#pragma once

#include <string_view>

#include "kiln/advisor/run.hpp"
#include "kiln/device.hpp"

namespace kiln::advisor {

// data/gpus.csv and data/decode.csv, which the build embeds.
extern const std::string_view gpus_csv;
extern const std::string_view decode_csv;

// Empty if the table has no such GPU.
std::optional<Hardware> find_gpu(std::string_view name);

// With only what was detected.
Hardware hardware_of_info(const DeviceInfo& info, const DeviceLimits& limits);

}  // namespace kiln::advisor
