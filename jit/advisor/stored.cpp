#include "jit/advisor/stored.hpp"

#include "jit/advisor/codec.hpp"

namespace kiln::advisor {
namespace {

// Raised only for a change that older readers cannot pass over.
constexpr std::int64_t stored_version = 1;
constexpr std::string_view advisor_format = "kiln advisor";
constexpr std::string_view samples_format = "kiln samples";

template <auto Last>
struct NamedUpTo {
  static std::vector<std::string_view> names() {
    std::vector<std::string_view> all;
    for (int i = 0; i <= static_cast<int>(Last); ++i)
      all.push_back(to_string(static_cast<decltype(Last)>(i)));
    return all;
  }
};

}  // namespace

template <>
struct Stored<KernelType> : NamedUpTo<KernelType::unknown> {};
template <>
struct Stored<Bottleneck> : NamedUpTo<Bottleneck::attention_bound> {};
template <>
struct Stored<Feedback> {
  static auto names() {
    return std::to_array<std::string_view>({"none", "accepted", "rejected", "alternative"});
  }
};
template <>
struct Stored<DeviceKind> {
  static auto names() { return std::to_array<std::string_view>({"cpu", "gpu"}); }
};

// Members are stored under their own names, so none of these may be renamed.
#define KILN_MEMBER(name) visit(#name, object.name)
#define KILN_STORED(Type, ...)                                            \
  template <>                                                             \
  struct Stored<Type> {                                                   \
    static void members(auto& object, const auto& visit) { __VA_ARGS__; } \
  }

KILN_STORED(RunConfig, KILN_MEMBER(name), KILN_MEMBER(model_params_b), KILN_MEMBER(hidden_dim),
            KILN_MEMBER(num_layers), KILN_MEMBER(num_heads), KILN_MEMBER(batch_size), KILN_MEMBER(seq_len),
            KILN_MEMBER(cuda_graphs), KILN_MEMBER(quant_type), KILN_MEMBER(kernel_type),
            KILN_MEMBER(is_prefill), KILN_MEMBER(kv_caches), KILN_MEMBER(head_dim), KILN_MEMBER(vocab_size),
            KILN_MEMBER(bytes_per_weight), KILN_MEMBER(active_params_b), KILN_MEMBER(read_bytes),
            KILN_MEMBER(kv_bytes_per_token), KILN_MEMBER(launches), KILN_MEMBER(op), KILN_MEMBER(problem));
KILN_STORED(Hardware, KILN_MEMBER(name), KILN_MEMBER(kind), KILN_MEMBER(target), KILN_MEMBER(bandwidth_gbs),
            KILN_MEMBER(tflops), KILN_MEMBER(units), KILN_MEMBER(arch), KILN_MEMBER(l2_mb),
            KILN_MEMBER(memory_gb), KILN_MEMBER(zero_copy));
KILN_STORED(Run, KILN_MEMBER(config), KILN_MEMBER(hardware), KILN_MEMBER(tokens_per_s),
            KILN_MEMBER(best_kernel), KILN_MEMBER(bottleneck), KILN_MEMBER(recorded_at_us),
            KILN_MEMBER(feedback));
KILN_STORED(Fit, KILN_MEMBER(coefficients), KILN_MEMBER(weights_per_unit), KILN_MEMBER(correction),
            KILN_MEMBER(bandwidth_gbs), KILN_MEMBER(tflops), KILN_MEMBER(mape), KILN_MEMBER(spread),
            KILN_MEMBER(least), KILN_MEMBER(most), KILN_MEMBER(kinds));
KILN_STORED(Setting, KILN_MEMBER(op), KILN_MEMBER(quant), KILN_MEMBER(shape), KILN_MEMBER(settings),
            KILN_MEMBER(kind), KILN_MEMBER(device), KILN_MEMBER(target));
KILN_STORED(KernelRecord, KILN_MEMBER(setting), KILN_MEMBER(winner), KILN_MEMBER(time_us));
KILN_STORED(Knowledge, KILN_MEMBER(version), KILN_MEMBER(mape), KILN_MEMBER(samples), KILN_MEMBER(trained_at),
            KILN_MEMBER(online_updates), KILN_MEMBER(fits));

#undef KILN_STORED
#undef KILN_MEMBER

namespace {

std::string opening(std::string_view format) {
  return fmt::format(R"({{"format":"{}","format_version":{},)", format, stored_version);
}

// Runs `read`, and adds the file's name to its refusals.
void read_as(std::string_view format, const JsonValue& json, std::string_view name, const auto& read) {
  if (json["format"].text() != format)
    detail::refuse_file(name, fmt::format("its format is not '{}'", format));
  try {
    std::int64_t version = 0;
    expect(json["format_version"].is<std::int64_t>(), {.key = "format_version"}, "a whole number");
    decode(json["format_version"], version);
    if (version > stored_version) {
      refuse(fmt::format("it has format version {}, and this kiln reads up to version {}; upgrade kiln",
                         version, stored_version));
    }
    read();
  } catch (const Error& error) {
    detail::refuse_file(name, error.what());
  }
}

template <class T>
T member_of(const JsonValue& json, const std::string& key) {
  if (json[key].is<std::monostate>()) refuse(fmt::format("'{}' is missing", key));
  T value{};
  decode(json[key], value);
  return value;
}

Run sample_of(const JsonValue& json, std::size_t index) {
  try {
    Run sample;
    decode(json, sample);
    if (!sample.tokens_per_s) refuse("it has no tokens_per_s");
    sample.check();
    return sample;
  } catch (const Error& error) {
    refuse(fmt::format("sample {}: {}", index + 1, error.what()));
  }
}

}  // namespace

std::string knowledge_json(const Knowledge& knowledge) {
  return fmt::format("{}\n\"model\":{},\n\"kernel_records\":{}}}\n", opening(advisor_format),
                     encode(knowledge), encode(knowledge.kernels.records()));
}

Knowledge knowledge_from(std::string_view json, std::string_view name) {
  const JsonValue top = detail::parse_json(json, name);
  Knowledge knowledge;
  read_as(advisor_format, top, name, [&] {
    knowledge = member_of<Knowledge>(top, "model");
    for (const auto& [key, fit] : knowledge.fits) {
      if (!is_sound(fit))
        refuse(fmt::format("the fit for {} has a figure out of range", detail::quoted_text(key)));
    }
    auto records = member_of<std::vector<KernelRecord>>(top, "kernel_records");
    for (const KernelRecord& record : records) {
      if (!record.time_us.contains(record.winner) ||
          std::ranges::any_of(record.time_us, [](const auto& entry) { return entry.second <= 0; })) {
        refuse("a kernel record lacks a time");
      }
    }
    knowledge.kernels = KernelModel(std::move(records));
  });
  return knowledge;
}

std::string samples_json(std::span<const Run> samples) {
  std::string list;
  for (const Run& sample : samples) list += (list.empty() ? "\n" : ",\n") + encode(sample);
  return fmt::format("{}\"samples\":[{}]}}\n", opening(samples_format), list);
}

std::vector<Run> samples_from(const JsonValue& json, std::string_view name) {
  std::vector<Run> samples;
  read_as(samples_format, json, name, [&] {
    expect(json["samples"].is<JsonValue::Array>(), {.key = "samples"}, "a list");
    for (const JsonValue& item : json["samples"].items) samples.push_back(sample_of(item, samples.size()));
  });
  return samples;
}

std::vector<Run> samples_from(std::string_view json, std::string_view name) {
  return samples_from(detail::parse_json(json, name), name);
}

}  // namespace kiln::advisor
