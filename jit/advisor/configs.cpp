// Run configurations from a model's tensors, or from one operation.
#include <algorithm>
#include <map>

#include "jit/advisor/demand.hpp"
#include "jit/model/gguf_types.hpp"
#include "jit/model/outline.hpp"
#include "jit/model/roles.hpp"
#include "kiln/model.hpp"

namespace kiln::advisor {
namespace {

using detail::Role;

struct Amount {
  double weights = 0;
  double bytes = 0;

  void add(const Amount& more, double share) {
    weights += share * more.weights;
    bytes += share * more.bytes;
  }
};

Amount amount_of(const detail::Outline& outline, const GgufTensor& tensor) {
  const detail::GgufType* type = detail::find_gguf_type(tensor.type);
  if (type == nullptr || type->block_weights == 0) {
    refuse(outline.name + ": its size cannot be told, as a tensor's type is " +
           describe_gguf_type(tensor.type));
  }
  double weights = 1;
  for (const std::int64_t size : tensor.sizes) weights *= static_cast<double>(size);
  return {weights, weights * type->block_bytes / type->block_weights};
}

// Returns the ggml id of the type that most of the multiplied weights have.
int weigh(RunConfig& config, const detail::Outline& outline, int ranks) {
  const bool tied =
      outline.generates && std::ranges::count(outline.tensors, "output.weight", &GgufTensor::name) == 0;
  Amount held;
  Amount active;
  std::map<int, double> by_type;
  for (const GgufTensor& tensor : outline.tensors) {
    const Amount amount = amount_of(outline, tensor);
    const Role role = detail::role_of(tensor);
    const bool is_embedding = tensor.name == "token_embd.weight" && tensor.is_matrix();
    double share = detail::shard_of(tensor) == detail::Shard::none ? 1 : 1.0 / ranks;
    held.add(amount, share);
    if (role == Role::experts && outline.experts_used < tensor.sizes[2] && outline.experts_used)
      share *= static_cast<double>(*outline.experts_used) / static_cast<double>(tensor.sizes[2]);
    active.add(amount, share);
    if (role != Role::table || (tied && is_embedding)) config.read_bytes += share * amount.bytes;
    if (role == Role::matrix || role == Role::experts) by_type[tensor.type] += share * amount.weights;
    if (is_embedding) {
      config.hidden_dim = tensor.sizes[0];
      config.vocab_size = tensor.sizes[1];
    }
  }
  if (by_type.empty() || held.weights == 0) refuse(outline.name + ": it holds no matrix to predict from");
  config.model_params_b = held.weights / 1e9;
  config.bytes_per_weight = held.bytes / held.weights;
  if (active.weights < held.weights) config.active_params_b = active.weights / 1e9;
  return std::ranges::max_element(by_type, {}, [](const auto& entry) { return entry.second; })->first;
}

std::int64_t count_layers(const detail::Outline& outline) {
  std::map<std::string, bool> layers;
  for (const GgufTensor& tensor : outline.tensors) {
    if (tensor.name.starts_with("blk.")) layers[tensor.name.substr(0, tensor.name.find('.', 4))] = true;
  }
  return std::ssize(layers);
}

double size_of(const Request& request, std::string_view name) {
  const auto field = std::ranges::find(request.fields, name, &Field::name);
  return field == request.fields.end() ? 0 : static_cast<double>(std::get<std::int64_t>(field->value));
}

RunConfig config_of(const detail::Outline& outline, const Model& model, const ModelOptions& options) {
  RunConfig config{.hidden_dim = 0,
                   .num_layers = count_layers(outline),
                   .num_heads = outline.heads.value_or(0) / options.tensor_parallel,
                   .batch_size = options.batches.front(),
                   .seq_len = model.context,
                   .head_dim = outline.head_size.value_or(0),
                   .name = model.name};
  const Format* format = format_of_gguf_type(weigh(config, outline, options.tensor_parallel));
  config.quant_type = format != nullptr ? format->name : "";

  double heaviest = 0;
  for (const ModelProblem& problem : model.problems) {
    if (problem.batch != config.batch_size) continue;
    const Request& request = problem.request;
    config.launches += problem.step_uses;
    if (request.op == "attention") {
      const Format& kv = find_format(request.quant);
      config.head_dim = static_cast<std::int64_t>(size_of(request, "head_size"));
      config.kv_bytes_per_token += 2 * size_of(request, "kv_heads") * size_of(request, "head_size") *
                                   kv.block_bytes / kv.block_weights * static_cast<double>(problem.uses);
    }
    const double weights = size_of(request, "n") * size_of(request, "k") * static_cast<double>(problem.uses);
    if (request.op == "matmul" && request.quant == config.quant_type && weights > heaviest) {
      heaviest = weights;
      config.problem = request.fields;
      std::erase_if(config.problem, [](const Field& field) { return field.name == "m"; });
    }
  }
  // What kiln skips, an engine still launches.
  config.launches = std::max(config.launches, launches_per_layer * config.num_layers + 1);
  return config;
}

}  // namespace

RunConfig config_of_preset(std::string_view preset, std::string_view quant, const ModelOptions& options) {
  return config_of(detail::outline_of_preset(preset, quant), describe_preset(preset, quant, options),
                   options);
}

RunConfig config_of_file(const GgufFile& file, const ModelOptions& options) {
  return config_of(detail::outline_of_file(file), describe_model(file, options), options);
}

RunConfig config_of_task(const Task& task) {
  const std::int64_t rows = std::max<std::int64_t>(task.extent.max, 1);
  const Cost cost = task.cost(rows);
  // Two operations for each weight and row. What has no weights counts its traffic for one row as such.
  const double weights = std::max(cost.flops / 2 / static_cast<double>(rows), 1.0);
  const double shared = task.cost(0).bytes;
  const double bytes = shared > task.cost(1).bytes / 2 ? shared : task.cost(1).bytes;
  RunConfig config{.model_params_b = weights / 1e9,
                   .hidden_dim = 0,
                   .num_layers = 0,
                   .num_heads = 0,
                   .batch_size = rows,
                   .quant_type = task.quant,
                   .bytes_per_weight = bytes / weights,
                   .read_bytes = std::max(shared, 1.0),
                   .launches = 1,
                   .op = task.op,
                   .problem = task.shape,
                   .name = task.op + " " + task.quant + " " + kiln::to_string(task.shape)};
  config.problem.insert(config.problem.end(), task.settings.begin(), task.settings.end());
  for (const Field& field : task.shape) {
    if (field.name == "context") config.seq_len = std::get<std::int64_t>(field.value);
  }
  config.kv_bytes_per_token = std::max(cost.bytes - shared, 0.0) / static_cast<double>(rows * config.seq_len);
  return config;
}

}  // namespace kiln::advisor
