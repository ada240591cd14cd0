// How kiln is asked for a case, on any device.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "bench/contender.hpp"
#include "jit/operations/from_fields.hpp"
#include "kiln/request.hpp"

namespace kiln::bench {

// No coarser than what ggml does to the activations for this case's type.
Precision precision_for(const Case& work);

Request request_for(const Case& work, Layout layout);

template <class Signature>
Prepared<Signature> prepare(Tuner& tuner, const Request& request) {
  return {tuner.prepare(make_task(request)), detail::problem_from<Signature>(request.fields)};
}

inline std::string winner_of(const AnyPrepared& prepared) {
  const Result& winner = prepared.results().front();
  return winner.kernel + " " + to_string(winner.params);
}

// Of attention's one sequence, which fills the context.
inline i32 length_of(const Case& work) {
  return work.op == Operation::attention ? static_cast<i32>(work.size("context")) : 0;
}

// Where one launch finds its data.
struct Addresses {
  std::span<void* const> operands;
  const float* x = nullptr;
  float* y = nullptr;
  const i32* length = nullptr;  // holds length_of() the case
  Stream stream = nullptr;
  Workspace workspace = {};
};

struct Launcher {
  std::string winner;
  std::size_t workspace_bytes = 0;
  std::function<void(const Addresses&)> launch;
};

Launcher make_launcher(Tuner& tuner, const Case& work, Layout layout);

}  // namespace kiln::bench
