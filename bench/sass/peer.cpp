#include "bench/sass/peer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>

#include "kiln/error.hpp"

namespace kiln::bench {
namespace {

const Listing::value_type& find_kernel(const Listing& listing, const std::string& mangled) {
  const auto found = std::ranges::find_if(
      listing, [&](const auto& function) { return function.first.find(mangled) != std::string::npos; });
  if (found != listing.end()) return *found;
  throw Error(ErrorKind::failed,
              "the peers' CUBINs have no " + mangled + "; see bench/sass/peer.cu and bench/gpu/cub.cu");
}

double instructions_per_product(const Listing::value_type& kernel, int Tally::* products) {
  const std::optional<LoopCost> loop = main_loop(kernel.second, {.kind = products});
  if (!loop) throw Error(ErrorKind::failed, "found no main loop in " + kernel.first);
  return loop->instructions;
}

// Parts of mangled names.
std::string type_name(const Format& format) { return fmt::format("IL9ggml_type{}E", format.gguf_type); }

std::string ggml_kernel(const Format& format) {
  if (!format.element) return "mul_mat_vec_q" + type_name(format);
  if (format.element == Element::f16) return "mul_mat_vec_fI6__half";
  return format.element == Element::f32 ? "mul_mat_vec_fIff" : "mul_mat_vec_fI13__nv_bfloat16";
}

double instructions_per_weight(const Listing& listing, const Format& format) {
  const Listing::value_type& kernel = find_kernel(listing, ggml_kernel(format));
  if (format.element == Element::f16)
    return instructions_per_product(kernel, &Tally::paired_multiply_adds) / 2;
  if (format.element) return instructions_per_product(kernel, &Tally::multiply_adds);
  const auto& [name, trip] = find_kernel(listing, "one_trip" + type_name(format));
  const int weights = std::stoi(name.substr(name.rfind("ELi") + 3));  // its last template argument
  return instructions_per_product(kernel, &Tally::dots) * tally(trip).dots / weights;
}

struct CubKernel {
  std::string_view op;
  std::string_view type;
  const char* name;
  const char* mangled;
};

constexpr auto cub_kernels = std::to_array<CubKernel>({
    {"softmax", "f32", "composed from CUB BlockReduce", "7softmaxIffE"},
    {"softmax", "f16", "composed from CUB BlockReduce", "7softmaxI6__halfS"},
    {"layernorm", "f32", "composed from CUB BlockReduce", "9layernormIfE"},
    {"layernorm", "f16", "composed from CUB BlockReduce", "9layernormI6__halfE"},
    {"elementwise", "f32", "CUB DeviceTransform", "3SumIfE"},
    {"reduction", "f32", "CUB DeviceReduce", "18DeviceReduceKernel"},
    {"transpose", "f32", "a gather with CUB DeviceTransform", "7PermuteIfE"},
    {"transpose", "f16", "a gather with CUB DeviceTransform", "7PermuteI6__halfE"},
});

}  // namespace

const Peers::Binary& Peers::binary(const std::string& name, const std::string& arch) {
  const std::string file = fmt::format("{}/{}.{}.cubin", folder_, name, arch);
  Binary& found = binaries_[file];
  if (found.listing.empty()) {
    found.listing = disassemble(file);
    std::ifstream stream(file, std::ios::binary);
    const std::string image(std::istreambuf_iterator<char>(stream), {});
    found.cubin = detail::read_cubin(std::as_bytes(std::span(image)));
  }
  return found;
}

PeerCount Peers::count(const Subject& subject) {
  const Request& request = subject.request;
  const auto describe = [](const char* name, const Binary& from, const std::string& mangled) {
    const auto& [symbol, code] = find_kernel(from.listing, mangled);
    return PeerCount{name, from.cubin.kernels.at(symbol).registers, widest_load(code), {}};
  };
  if (request.op == "matmul" && subject.bound == Bound::weights) {
    const Format& format = find_format(request.quant);
    const Binary& ggml = binary("peer", subject.arch);
    PeerCount count = describe(format.element ? "ggml-cuda mul_mat_vec_f" : "ggml-cuda mul_mat_vec_q", ggml,
                               ggml_kernel(format));
    count.instructions_per_weight = instructions_per_weight(ggml.listing, format);
    return count;
  }
  for (const CubKernel& kernel : cub_kernels) {
    if (kernel.op == request.op && kernel.type == request.quant)
      return describe(kernel.name, binary("cub", subject.arch), kernel.mangled);
  }
  return {};
}

}  // namespace kiln::bench
