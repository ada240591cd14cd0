#include "jit/device/backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/compile/nvrtc_compiler.hpp"
#include "jit/compile/sm.hpp"
#include "jit/device/cuda/device.hpp"

namespace kiln::detail {
namespace {

std::vector<DeviceInfo> list_gpus(bool /*measure*/) {
  const cuda::Driver& api = cuda::driver();
  std::vector<DeviceInfo> gpus(static_cast<std::size_t>(cuda::count_gpus(api)));
  std::ranges::generate(gpus, [&, ordinal = 0]() mutable { return cuda::detect_gpu(api, ordinal++).info; });
  return gpus;
}

std::shared_ptr<Device> open_selected(const std::string& selector, const Options& /*options*/) {
  const int ordinal = cuda::ordinal_in("cuda", selector, [] { return cuda::count_gpus(cuda::driver()); });
  const cuda::Driver& api = cuda::driver();
  return cuda::open_gpu(api, cuda::detect_gpu(api, ordinal));
}

std::optional<Target> find_sm_target(const std::string& arch) {
  // Like every name, in any letter case and with or without '_' and '-'.
  std::string letters;
  for (const char c : arch) {
    if (c != '_' && c != '-') letters += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  if (!letters.starts_with("sm")) return std::nullopt;
  const Sm sm = Sm::parse(letters.insert(2, "_")).value_or(Sm{});
  const SmFacts* facts = find_sm(sm.number);
  if (facts == nullptr || (sm.suffix == 'a' && sm.number < 90) || (sm.suffix == 'f' && sm.number < 100)) {
    std::string known;
    for (const SmFacts& other : known_sms()) known += Sm{other.number}.name() + ", ";
    throw Error(
        ErrorKind::invalid_input,
        fmt::format("unknown GPU architecture '{}'. Use one of {}with a suffix 'a' from sm_90 on or 'f' "
                    "from sm_100 on if you like",
                    arch, known));
  }
  return Target{sm.name(),
                {.kind = DeviceKind::gpu,
                 .compute_units = facts->typical_units,
                 .arch = sm.number,
                 .warp_size = 32,
                 .max_threads_per_block = 1024,
                 .max_shared_bytes = facts->shared_kib * 1024}};
}

std::unique_ptr<Compiler> make_compiler(const std::string& target, const Device* device) {
  if (device == nullptr) return make_nvrtc_compiler({.target = target});
  return make_nvrtc_compiler(
      {.target = target, .gpu = device->info().name, .driver_version = cuda::driver().version()});
}

}  // namespace

const Backend& cuda_backend() {
  static constexpr Backend backend{"cuda", ".cubin", list_gpus, open_selected, find_sm_target, make_compiler};
  return backend;
}

}  // namespace kiln::detail
