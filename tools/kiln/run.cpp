// kiln run
#include <fmt/format.h>

#include <algorithm>

#include "kiln/operations/matmul_signature.hpp"
#include "kiln/pack.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/float_files.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

// More rows are done in several launches, which bounds the time and memory that tuning takes.
constexpr std::int64_t max_rows_per_launch = 512;

const Format& format_of_matrix(const std::string& path, const GgufTensor& tensor) {
  const std::string subject = fmt::format("{}: tensor '{}'", path, printable(tensor.name));
  const Format* format = format_of_gguf_type(tensor.type);
  if (format == nullptr) {
    refuse(fmt::format("{} has type {}, for which kiln has no kernel", subject,
                       describe_gguf_type(tensor.type)));
  }
  if (!tensor.is_matrix() || tensor.data.empty()) {
    refuse(fmt::format("{} has sizes [{}]; name a matrix, which has two sizes above 0", subject,
                       fmt::join(tensor.sizes, ", ")));
  }
  return *format;
}

template <class Enum>
Enum setting_of(const Task& task, std::string_view name) {
  const auto names = enum_names(Enum{});
  const std::string value = to_string(find_named(name, task.settings, "setting").value);
  return static_cast<Enum>(std::ranges::find(names, value) - names.begin());
}

// Empty where the device reads the mapped file in place.
std::optional<Buffer> copy_weights(const Tuner& tuner, const GgufTensor& tensor, const Format& format,
                                   const MatMulProblem& problem) {
  if (problem.layout == Layout::gguf && tuner.limits().kind == DeviceKind::cpu) return {};
  std::span<const std::byte> bytes = tensor.data;
  Bytes packed;
  if (problem.layout != Layout::gguf) {
    packed.resize(packed_bytes(format, problem.layout, problem.n, problem.k));
    pack(format, problem.layout, problem.n, problem.k, bytes.data(), packed.data());
    bytes = packed;
  }
  Buffer buffer = tuner.allocate(bytes.size());
  buffer.write(bytes.data(), bytes.size());
  return buffer;
}

std::vector<float> multiply(const Tuner& tuner, const Prepared<MatMulSignature>& matmul, const void* weights,
                            const std::vector<float>& x) {
  const MatMulProblem& problem = matmul.problem();
  const std::int64_t m = problem.m.max;
  const std::int64_t rows = std::ssize(x) / problem.k;
  std::vector<float> y(rows * problem.n);
  Buffer x_buffer = tuner.allocate(m * problem.k * sizeof(float));
  const Buffer y_buffer = tuner.allocate(m * problem.n * sizeof(float));
  for (std::int64_t done = 0; done < rows; done += m) {
    // The last launch overlaps the one before, so that one variant serves all.
    const std::int64_t first = std::min(done, rows - m);
    x_buffer.write(&x[first * problem.k], x_buffer.size());
    matmul({.m = m, .weights = weights, .x = x_buffer.data(), .y = y_buffer.data()});
    y_buffer.read(&y[first * problem.n], y_buffer.size());
  }
  return y;
}

void print_run(const Arguments& arguments, const Tuner& tuner, const Fields& shape, const Result* result) {
  if (arguments.json) {
    print(run_json(tuner.device(), tuner.compiled(), shape, result));
    return;
  }
  const std::string how = result == nullptr
                              ? "there was nothing to multiply"
                              : fmt::format("{} {} (source: {})", result->kernel, to_string(result->params),
                                            to_string(result->source));
  const std::string line = fmt::format("{} on {}: {}\n", to_string(shape), tuner.device().id, how);
  if (is_standard_output(*arguments.output)) {
    note(line);
  } else {
    print(line);
  }
}

}  // namespace

int run_command(const Arguments& arguments) {
  if (arguments.operands.size() != 1) refuse("give exactly one GGUF file; see `kiln run --help`");
  const std::string& output = required(arguments.output, "--output Y");
  if (arguments.json && is_standard_output(output))
    refuse("--json needs standard output; send --output elsewhere");
  const GgufFile file(arguments.operands[0]);
  check_output(output, file.paths());
  check_output(output, arguments.options.bundles, "the bundle");
  const GgufTensor& tensor = file.tensor(required(arguments.tensor, "--tensor NAME"));
  const Format& format = format_of_matrix(arguments.operands[0], tensor);
  const std::int64_t n = tensor.sizes[1];
  const std::int64_t k = tensor.sizes[0];
  const std::vector<float> x = read_rows(required(arguments.input, "--input X"), k);
  const std::int64_t rows = std::ssize(x) / k;
  const std::int64_t m = std::clamp<std::int64_t>(rows, 1, max_rows_per_launch);

  Options options = arguments.options;
  options.progress = [](const Progress& progress) { show_progress(progress.fraction, progress.problem); };
  Tuner tuner = open_tuner(options);
  const Task task = task_of({"matmul", std::string(format.name), {{"m", m}, {"n", n}, {"k", k}}}, arguments,
                            tuner.limits().kind);
  const Fields shape = {{"m", rows}, {"n", n}, {"k", k}};
  if (rows == 0) {
    write_rows(output, {});
    print_run(arguments, tuner, shape, nullptr);
    return 0;
  }

  const MatMulProblem problem{.m = m,
                              .n = n,
                              .k = k,
                              .layout = setting_of<Layout>(task, "layout"),
                              .precision = setting_of<Precision>(task, "precision")};
  const Prepared<MatMulSignature> matmul(tuner.prepare(task), problem);
  const std::optional<Buffer> copy = copy_weights(tuner, tensor, format, problem);
  write_rows(output,
             multiply(tuner, matmul, copy ? copy->data() : static_cast<const void*>(tensor.data.data()), x));
  print_run(arguments, tuner, shape, &matmul.results().back());
  return 0;
}

}  // namespace kiln::cli
