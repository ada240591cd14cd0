// A tuned operation, ready to launch. Copies share their code, and may outlive the tuner. One must live
// until its launches have finished, and as long as any graph that captured it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "kernel_templates/common/call.hpp"
#include "kiln/plan.hpp"
#include "kiln/policy/hooks.hpp"
#include "kiln/result.hpp"

namespace kiln {

namespace detail {
class Dispatcher;
}

// For callers who know the operation only at run time.
class AnyPrepared {
 public:
  explicit AnyPrepared(std::shared_ptr<const detail::Dispatcher> dispatcher);

  // One for each bucket, smallest extent first: the variants in use now. Background tuning leaves the list
  // that was returned as it is; ask again for a newer one.
  [[nodiscard]] const std::vector<Result>& results() const;
  // Wait until background tuning of this operation has finished, failed or been stopped. The second gives
  // false if it still goes on after so many seconds.
  void wait() const;
  [[nodiscard]] bool wait_for(double seconds) const;
  // Enough for every extent in the range and every variant.
  [[nodiscard]] std::size_t workspace_bytes() const;
  [[nodiscard]] DeviceKind device_kind() const { return kind_; }

  // `call` is the first member of the operation's Call. With a null workspace, the operation lends its own.
  void launch(Workspace& call, std::int64_t extent, Stream stream) const;

 private:
  std::shared_ptr<const detail::Dispatcher> dispatcher_;
  DeviceKind kind_;
};

// Op is an operation (MatMul<Q4K>), or its signature (MatMulSignature) where the type is a run-time value.
template <class Op>
class Prepared : public AnyPrepared {
 public:
  using Problem = typename Op::Problem;
  using Args = typename Op::Args;

  // `any` must have been prepared for this very problem.
  Prepared(AnyPrepared any, const Problem& problem)
      : AnyPrepared(std::move(any)), problem_(detail::completed<Op>(problem)) {}

  [[nodiscard]] const Problem& problem() const { return problem_; }

  // Launch only: no lock, allocation, file or synchronization. Safe from many threads at once.
  void operator()(const Args& args, Stream stream = nullptr, Workspace workspace = {}) const {
    if (!detail::has_work<Op>(problem_, args)) return;
    Op::check(problem_, args, device_kind());
    Call<Args, Problem> call{workspace, args, problem_};
    launch(call.workspace, Op::extent_of(args), stream);
  }

 private:
  Problem problem_;
};

}  // namespace kiln
