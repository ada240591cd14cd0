#include "jit/device/opencl/module.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>
#include <mutex>

#include "jit/compile/spirv.hpp"
#include "jit/device/opencl/program.hpp"

namespace kiln::detail::opencl {
namespace {

// Every device takes arguments of 1,024 bytes.
constexpr Size most_call_words = 128;

// Stages that each take the Call.
class StagedModule final : public Module {
 public:
  StagedModule(std::shared_ptr<Context> context, const PlannedSpirv& spirv, const Plan& plan,
               const ProgramCache& cache)
      : context_(std::move(context)),
        program_(build_program(*context_, {std::as_bytes(std::span(spirv.words))}, cache)),
        call_bytes_(spirv.call_bytes) {
    for (const Stage& stage : plan)
      kernels_.push_back(
          make_kernel(*context_, program_.get(), fmt::format("kiln_stage{}", kernels_.size()), stage));
  }

  void launch(const Plan& plan, const void* call, Stream stream) const override {
    const Api& api = context_->api();
    Queue& queue = context_->queue_of(stream);
    // The driver cannot tell which of the Call's words are addresses, and must have their memory in place.
    std::array<std::uint64_t, most_call_words> words{};
    std::memcpy(words.data(), call, call_bytes_);
    std::array<const void*, most_call_words> used{};
    const Size count = context_->allocations_in(std::span(words).first(call_bytes_ / 8), used);

    const std::scoped_lock lock(mutex_);
    auto kernel = kernels_.begin();
    for (const Stage& stage : plan) {
      check(api.set_argument(kernel->get(), 0, call_bytes_, call), "pass the arguments",
            ErrorKind::bad_variant);
      if (count != 0) {
        check(api.set_launch_info(kernel->get(), kernel_svm_pointers, count * sizeof(void*),
                                  static_cast<const void*>(used.data())),
              "name the memory that a launch uses");
      }
      enqueue(api, queue, kernel++->get(), stage);
    }
  }

 private:
  std::shared_ptr<Context> context_;
  Owned<_cl_program> program_;
  Size call_bytes_;
  mutable std::mutex mutex_;  // a kernel holds its arguments
  std::vector<Owned<_cl_kernel>> kernels_;
};

}  // namespace

std::unique_ptr<Module> load_module(const std::shared_ptr<Context>& context,
                                    std::span<const std::byte> binary, const Plan& plan,
                                    const ProgramCache& cache) {
  const Detected& device = context->device();
  if (!device.lacks.empty()) {
    throw Error(ErrorKind::unavailable,
                fmt::format("kiln's kernels need {}, which {} ({}) lacks. It runs only kernels in OpenCL C",
                            device.lacks, device.info.id, device.info.name));
  }
  const PlannedSpirv spirv = with_plan(binary, plan);
  if (spirv.call_bytes > 8 * most_call_words) {
    throw Error(ErrorKind::bad_variant, fmt::format("its Call takes {} bytes, and on OpenCL may take {}",
                                                    spirv.call_bytes, 8 * most_call_words));
  }
  return std::make_unique<StagedModule>(context, spirv, plan, cache);
}

}  // namespace kiln::detail::opencl
