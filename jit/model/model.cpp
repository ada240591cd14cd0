// From a model's tensors to its distinct problems.
#include "kiln/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "jit/model/gguf_part.hpp"
#include "jit/model/outline.hpp"
#include "jit/model/roles.hpp"
#include "jit/model/step.hpp"
#include "kiln/error.hpp"
#include "kiln/names.hpp"
#include "kiln/operations/matmul_signature.hpp"

namespace kiln {
namespace {

using detail::Outline;
using detail::Role;
using detail::Shard;
using detail::Share;

constexpr std::int64_t max_size = MatMulSignature::max_size;

// The tensors that share one type and shape.
struct Matrix {
  Share share;
  std::int64_t uses = 0;
  std::vector<std::string> tensors = {};
};

[[noreturn]] void refuse(const Outline& outline, const std::string& why) {
  throw Error(ErrorKind::invalid_input, outline.name + ": " + why);
}

[[noreturn]] void refuse_ranks(const Outline& outline, int ranks, const std::string& why) {
  refuse(outline, fmt::format("cannot divide it among {} tensor-parallel ranks: {}; choose another count",
                              ranks, why));
}

void check_options(const Outline& outline, const ModelOptions& options) {
  if (options.batches.empty()) refuse(outline, "give at least one batch size");
  for (const std::int64_t batch : options.batches) {
    if (batch < 1 || batch > max_size)
      refuse(outline, fmt::format("batch {} must lie between 1 and {}", batch, max_size));
  }
  if (options.context < 1)
    refuse(outline, fmt::format("the context must be 1 or more, not {}", options.context));
  const int ranks = options.tensor_parallel;
  if (ranks < 1) refuse_ranks(outline, ranks, "there must be at least one");
  if (ranks == 1) return;
  if (outline.heads && *outline.heads % ranks != 0) {
    refuse_ranks(outline, ranks, fmt::format("it has {} attention heads", *outline.heads));
  }
  if (outline.kv_heads && *outline.kv_heads % ranks != 0) {
    refuse_ranks(outline, ranks, fmt::format("it has {} KV heads", *outline.kv_heads));
  }
  if (std::ranges::all_of(outline.tensors,
                          [](const auto& tensor) { return detail::shard_of(tensor) == Shard::none; })) {
    refuse_ranks(outline, ranks, "no tensor is named as a model's projections are");
  }
}

// Empty if it can be tuned.
std::string reason_to_skip(const GgufTensor& tensor, Role role) {
  if (format_of_gguf_type(tensor.type) == nullptr) {
    return fmt::format("its type is {}, for which kiln has no kernel", describe_gguf_type(tensor.type));
  }
  if (role == Role::table) return "its rows are only looked up, never multiplied";
  if (role == Role::convolution) return "it holds convolution weights";
  if (role == Role::other) return "it is neither a matrix nor a stack of experts";
  if (role == Role::vector) return {};
  if (std::ranges::count(tensor.sizes, 0) != 0) return "it is empty";
  if (std::ranges::max(tensor.sizes) > max_size)
    return fmt::format("a size passes the limit of {}", max_size);
  return {};
}

Share share_of(const Outline& outline, const GgufTensor& tensor, int ranks) {
  const Format& format = *format_of_gguf_type(tensor.type);
  Share matrix{std::string(format.name), tensor.sizes[1], tensor.sizes[0]};
  const Shard shard = detail::shard_of(tensor);
  if (shard == Shard::n) {
    if (matrix.n % ranks != 0) {
      refuse_ranks(outline, ranks, fmt::format("{} has n={}", detail::quoted_name(tensor.name), matrix.n));
    }
    matrix.n /= ranks;
  } else if (shard == Shard::k) {
    const std::int64_t blocks = matrix.k / format.block_weights;
    if (blocks % ranks != 0) {
      refuse_ranks(outline, ranks,
                   fmt::format("{} has k={}, which is {} blocks of {}", detail::quoted_name(tensor.name),
                               matrix.k, blocks, format.name));
    }
    matrix.k /= ranks;
  }
  return matrix;
}

std::int64_t uses_of(const Outline& outline, const GgufTensor& tensor, Role role) {
  if (role != Role::experts) return 1;
  const std::int64_t experts = tensor.sizes[2];
  return std::min(outline.experts_used.value_or(experts), experts);
}

struct Inventory {
  std::vector<Matrix> matrices;
  detail::Shares shares;
  std::vector<std::string_view> vectors;
  std::vector<Skipped> skipped;
};

Inventory take_inventory(const Outline& outline, int ranks) {
  const bool tied =
      outline.generates && std::ranges::count(outline.tensors, "output.weight", &GgufTensor::name) == 0;
  Inventory found;
  std::map<Share, std::size_t> positions;
  for (const GgufTensor& tensor : outline.tensors) {
    const bool is_head = tied && tensor.name == "token_embd.weight" && tensor.is_matrix();
    const Role role = is_head ? Role::matrix : detail::role_of(tensor);
    if (const std::string why = reason_to_skip(tensor, role); !why.empty()) {
      found.skipped.push_back({tensor.name, why});
    } else if (role == Role::vector) {
      found.vectors.push_back(tensor.name);
    } else {
      const Share share = share_of(outline, tensor, ranks);
      found.shares[tensor.name] = share;
      const auto [position, is_new] = positions.try_emplace(share, found.matrices.size());
      if (is_new) found.matrices.push_back({share});
      found.matrices[position->second].uses += uses_of(outline, tensor, role);
      found.matrices[position->second].tensors.push_back(tensor.name);
    }
  }
  return found;
}

// One entry for the vectors that no launch reads.
void skip_vectors(Model& model, std::vector<std::string_view> names, const detail::DecodeStep& step) {
  std::set<std::string_view> read;
  for (const detail::Launch& launch : step.launches)
    read.insert(launch.tensors.begin(), launch.tensors.end());
  std::erase_if(names, [&](std::string_view name) { return read.contains(name); });
  if (names.empty()) return;
  model.skipped.push_back(
      {names.size() == 1 ? std::string(names[0]) : fmt::format("{} and {} more", names[0], names.size() - 1),
       "no tuned operation reads these norms, biases or other vectors"});
}

Request matmul_of(const Share& share, std::int64_t batch) {
  return {"matmul", share.quant, {{"m", batch}, {"n", share.n}, {"k", share.k}}};
}

// A sign of -1 takes the fusion's matmuls out of the step, and 1 puts them back.
void count_replaced(Model& model, const ModelProblem& fusion, int sign) {
  for (const Request& request : fusion.replaces) {
    const auto matmul = std::ranges::find(model.problems, request, &ModelProblem::request);
    if (matmul != model.problems.end()) matmul->step_uses += sign * fusion.step_uses;
  }
}

void add_launch(Model& model, const detail::Launch& launch, std::int64_t batch) {
  ModelProblem problem{launch.request, batch, launch.uses, launch.tensors, launch.uses};
  problem.request.fields.insert(problem.request.fields.begin(), {"m", batch * launch.rows});
  for (const Share& share : launch.replaces) problem.replaces.push_back(matmul_of(share, batch));
  count_replaced(model, problem, -1);
  model.problems.push_back(problem);
  try {
    make_task(problem.request);
  } catch (const Error& error) {  // the operation knows best which shapes it takes
    model.skip(model.problems.size() - 1, error.what());
  }
}

Model describe(const Outline& outline, ModelOptions options) {
  check_options(outline, options);
  const std::vector<std::string> kv_types = {"f16", "bf16", "q8_0"};
  options.kv_type = kv_types[match_name(options.kv_type, kv_types, "KV cache type")];
  options.context = std::min(options.context, outline.context.value_or(options.context));

  const Inventory inventory = take_inventory(outline, options.tensor_parallel);
  Model model{.name = outline.name, .skipped = inventory.skipped, .context = options.context};
  model.has_layers = std::ranges::any_of(outline.tensors,
                                         [](const auto& tensor) { return tensor.name.starts_with("blk."); });
  const auto step = model.has_layers ? plan_step(outline, inventory.shares, options) : detail::DecodeStep{};
  skip_vectors(model, inventory.vectors, step);
  model.skipped.insert(model.skipped.end(), step.skipped.begin(), step.skipped.end());

  const std::set batches(options.batches.begin(), options.batches.end());
  for (const std::int64_t batch : batches) {
    for (const Matrix& matrix : inventory.matrices)
      model.problems.push_back(
          {matmul_of(matrix.share, batch), batch, matrix.uses, matrix.tensors, matrix.uses});
  }
  for (const std::int64_t batch : batches) {
    for (const detail::Launch& launch : step.launches) add_launch(model, launch, batch);
  }
  return model;
}

}  // namespace

Outline detail::outline_of_file(const GgufFile& file) {
  const std::string architecture(file.text("general.architecture").value_or(""));
  const std::string prefix = architecture + ".";
  const auto count = [&](const char* key) {
    const std::optional<std::int64_t> value = file.integer(prefix + key);
    return value && *value >= 1 && *value <= max_size ? value : std::nullopt;
  };
  Outline outline{.name = file.paths()[0],
                  .tensors = file.tensors(),
                  .heads = count("attention.head_count"),
                  .kv_heads = count("attention.head_count_kv"),
                  .experts_used = count("expert_used_count"),
                  .generates = file.integer(prefix + "attention.causal") != 0,
                  .architecture = architecture,
                  .head_size = count("attention.key_length"),
                  .rotary = count("rope.dimension_count"),
                  .context = count("context_length"),
                  .window = count("attention.sliding_window")};
  if (file.real(prefix + "attention.layer_norm_epsilon")) outline.norm = detail::Norm::layer;
  if (file.real(prefix + "attention.layer_norm_rms_epsilon") > 0) outline.norm = detail::Norm::rms;
  return outline;
}

void Model::skip(std::size_t index, const std::string& why) {
  const ModelProblem problem = problems.at(index);
  problems.erase(problems.begin() + static_cast<std::ptrdiff_t>(index));
  count_replaced(*this, problem, 1);
  const Request& request = problem.request;
  skipped.push_back({fmt::format("{} {} {}", request.op, request.quant, to_string(request.fields)), why});
}

Model describe_model(const GgufFile& file, const ModelOptions& options) {
  return describe(detail::outline_of_file(file), options);
}

Model describe_preset(std::string_view preset, std::string_view quant, const ModelOptions& options) {
  return describe(detail::outline_of_preset(preset, quant), options);
}

}  // namespace kiln
