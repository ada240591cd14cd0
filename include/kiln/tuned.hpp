// The winner of an operation that was named at run time.
#pragma once

#include <cstring>
#include <string>
#include <utility>

#include "kiln/error.hpp"
#include "kiln/prepared.hpp"
#include "kiln/workload.hpp"

namespace kiln {

class TunedOperation : public Result {
 public:
  TunedOperation(AnyPrepared prepared, Bytes problem)
      : Result(prepared.results().front()), prepared_(std::move(prepared)), problem_(std::move(problem)) {}

  // The launchable form. Op is the operation's signature (MatMulSignature), or the operation (MatMul<F32>).
  template <class Op>
  [[nodiscard]] Prepared<Op> as() const {
    typename Op::Problem problem{};
    bool same = Op::name == op && sizeof problem == problem_.size();
    if constexpr (requires { typename Op::Quant; }) same = same && Op::Quant::name == quant;
    if (same) std::memcpy(static_cast<void*>(&problem), problem_.data(), sizeof problem);
    if constexpr (requires { problem.function; })
      same = same && detail::completed<Op>(problem).function == problem.function;
    if (!same) {
      throw Error(ErrorKind::invalid_input,
                  "this is a tuned " + quant + " " + op +
                      ", and cannot be launched as another operation or type, or with another function");
    }
    return {prepared_, problem};
  }

 private:
  AnyPrepared prepared_;
  Bytes problem_;
};

}  // namespace kiln
