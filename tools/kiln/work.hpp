// WORK: a GGUF file, a preset or one operation, as the tasks that it stands for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/model.hpp"
#include "kiln/tuner.hpp"
#include "tools/kiln/arguments.hpp"

namespace kiln::cli {

inline constexpr std::string_view default_mix = "q4_k_m";

ModelOptions model_options(const Arguments& arguments);

enum class DefaultShape { typical, small };

// One operation counts as a model without layers. Notes what it assumed, and what there is no need to do.
Model resolve_work(const Arguments& arguments, DefaultShape default_shape = DefaultShape::typical);

// `request` with the flags' kernels and settings. `kind` decides what the preferred layout is.
Task task_of(Request request, const Arguments& arguments, DeviceKind kind);

// All at once, so that a wrong flag is refused before any work is done. Each takes those of the flags'
// settings and kernels that it has.
std::vector<Task> tasks_of(const Model& model, const Arguments& arguments, DeviceKind kind);

// Whether the run goes on without it: a whole model needs only its matmuls served.
bool is_optional(const ModelProblem& problem, const Arguments& arguments);

// Skips the optional problems that no kernel fits. `where` names the device or the architecture.
void skip_unfit(Model& model, const Arguments& arguments, const DeviceLimits& limits,
                const std::string& where);

// The tuner that the common flags describe. Notes which device it took if none was named.
Tuner open_tuner(const Options& options);

// With the extent: m, n, k.
Fields shape_of(const Task& task);
// matmul's batch is a setting, and counts among its sizes where it is not 1.
Fields with_batch(Fields shape, const Fields& settings);
// "matmul q4_k m=1 n=4096 k=4096"
std::string label_of(const Task& task);
// Empty, or a paragraph with one line for each reason.
std::string skipped_text(const std::vector<Skipped>& skipped);

// Before any work is done: refuses an output that has no folder to go in, or is one of the model's files.
void check_output(const std::string& output, const std::vector<std::string>& inputs,
                  std::string_view what = "the model");

}  // namespace kiln::cli
