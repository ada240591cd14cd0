// A T1 file's arguments: their types, sizes and data, and what the outputs should hold.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <utility>

#include "jit/device/linkage.hpp"
#include "jit/formats/t1.hpp"
#include "jit/formats/text.hpp"
#include "jit/measure/elements.hpp"
#include "jit/source/restrictions.hpp"
#include "jit/support/machine.hpp"
#include "jit/support/random.hpp"
#include "kiln/names.hpp"

namespace kiln::detail::t1 {
namespace {

constexpr std::uint64_t most_generator_steps = std::uint64_t{1} << 31;
// The data is also in the task, in the worker and, for a CPU, in its buffers.
constexpr std::uint64_t copies_of_data = 6;

struct Type {
  std::string name;
  DataType element;
  std::size_t lanes = 1;
};

Type type_of(const JsonValue& json) {
  using enum DataType;
  std::vector<Type> types = {{"bool", u8},    {"int8", i8},   {"uint8", u8},   {"int16", i16},
                             {"uint16", u16}, {"int32", i32}, {"uint32", u32}, {"int64", i64},
                             {"uint64", u64}, {"int", i32},   {"uint", u32},   {"custom", u8}};
  for (const Type& real : {Type{"half", f16}, Type{"float", f32}, Type{"double", f64}}) {
    types.push_back(real);
    for (const std::size_t lanes : {2, 4, 8, 16})
      types.push_back({real.name + std::to_string(lanes), real.element, lanes});
  }
  std::vector<std::string> names(types.size());
  std::ranges::transform(types, names.begin(), &Type::name);
  Type type = types[match_name(text_at(json, "Type"), names, "type")];
  if (type.name != "custom") return type;
  const double size = number_at(json, "TypeSize", 0);
  if (size < 1 || size > 4096 || size != std::floor(size))
    refuse("a custom type needs a TypeSize from 1 to 4096");
  type.lanes = static_cast<std::size_t>(size);
  return type;
}

template <class Stored>
Stored stored_as(Datum value) {
  if constexpr (std::is_same_v<Stored, StoredF16>) {
    return {float_to_f16(static_cast<float>(value.as_real()))};
  } else if constexpr (std::is_same_v<Stored, StoredBf16>) {
    return {float_to_bf16(static_cast<float>(value.as_real()))};
  } else if constexpr (std::is_floating_point_v<Stored>) {
    return static_cast<Stored>(value.as_real());
  } else {
    const std::int64_t integer = (value.is_whole() ? value : truncated(value.as_real())).integer;
    if (!std::in_range<Stored>(integer)) refuse(fmt::format("its type cannot hold {}", integer));
    return static_cast<Stored>(integer);
  }
}

template <class Make>
Bytes filled(DataType type, std::size_t count, Make make) {
  return with_element(type, [&]<class Stored>(Stored /*any*/) {
    Bytes bytes(count * sizeof(Stored));
    for (std::size_t i = 0; i < count; ++i) {
      const auto stored = stored_as<Stored>(make(i));
      std::memcpy(&bytes[i * sizeof stored], &stored, sizeof stored);
    }
    return bytes;
  });
}

class Reader {
 public:
  Reader(const Scope& scope, std::uint64_t seed, SourceKernel& kernel)
      : scope_(scope), seeds_(seed), kernel_(kernel) {}

  void add(const JsonValue& json, const std::string& name, bool marks_outputs) {
    enum : std::size_t { scalar, vector, local, symbol };
    const std::size_t memory =
        match_name(text_at(json, "MemoryType"), {"Scalar", "Vector", "Local", "Symbol"}, "MemoryType");
    const std::string place = text_at(json, "MemType", "Global");
    const bool is_constant = match_name(place, {"Global", "Constant"}, "MemType") == 1 || memory == symbol;
    const Type type = type_of(json);
    if (memory == local && kernel_.language == Language::cuda) {
      kernel_.shared_bytes =
          fmt::format("({}) + ({}) * {}", kernel_.shared_bytes.empty() ? "0" : kernel_.shared_bytes,
                      scope_.expression(json["Size"]), type.lanes * bytes_of(type.element));
      return;
    }
    const bool is_one = memory == scalar || (memory == symbol && !has(json, "Size"));
    Argument argument{name,
                      memory == local    ? Use::local
                      : memory == scalar ? Use::scalar
                                         : use_of(json, marks_outputs),
                      type.element};
    argument.count = is_one ? type.lanes : count_of(json, type);
    if (is_constant && memory == vector) argument.use = Use::in;
    if (memory != local) argument.data = data_of(json, argument, is_constant);
    if (is_constant) kernel_.constants.push_back({text_at(json, "Name"), argument.data});
    if (memory != symbol) kernel_.arguments.push_back(std::move(argument));
  }

  void add_reference(const JsonValue& json) {
    const auto target = std::ranges::find(kernel_.arguments, text_at(json, "TargetName"), &Argument::name);
    if (target == kernel_.arguments.end()) refuse("no argument has that name");
    if (target->use == Use::scratch) target->use = Use::in_out;
    if (target->use != Use::out && target->use != Use::in_out)
      refuse("the kernel does not write that argument");
    if (!target->expected.empty()) refuse("that argument has two");
    reserve(static_cast<double>(target->count * bytes_of(target->type)));
    target->expected = data_of(json, *target, true);
    const double threshold = number_at(json, "ValidationThreshold", 1e-4);
    if (threshold < 0) refuse("ValidationThreshold must be 0 or more");
    const std::array<Tolerance, 3> tolerances = {
        {{threshold, 0, threshold}, {threshold, 0}, {1e-4, threshold}}};
    target->tolerance = tolerances.at(match_name(
        text_at(json, "ValidationMethod", "SideBySideComparison"),
        {"AbsoluteDifference", "SideBySideComparison", "SideBySideRelativeComparison"}, "ValidationMethod"));
  }

 private:
  static Use use_of(const JsonValue& json, bool marks_outputs) {
    const Use use = std::array{Use::in, Use::out, Use::in_out}.at(match_name(
        text_at(json, "AccessType", "ReadWrite"), {"ReadOnly", "WriteOnly", "ReadWrite"}, "AccessType"));
    if (number_at(json, "Output", 0) != 0) return use == Use::in ? Use::in_out : use;
    return marks_outputs && use != Use::in ? Use::scratch : use;
  }

  void reserve(double bytes) {
    const auto limit = static_cast<double>(memory_bytes().value_or(std::uint64_t{48} << 30)) / copies_of_data;
    reserved_ += bytes;
    if (reserved_ > limit)
      refuse(fmt::format("the data passes the limit of {:.1f} GB, a sixth of this machine's memory",
                         limit / 1e9));
  }

  // In Kernel Tuner a parameter stands for the list of its values here. One with a single value may be just
  // that.
  [[nodiscard]] double size_of(const JsonValue& json) const {
    if (!has(json, "Size")) refuse("Size is missing");
    std::vector<std::string> names;
    Arena arena;
    Datum::List lists;
    Datum::List singles;
    for (const Tunable& parameter : kernel_.parameters) {
      Datum::List values;
      for (const Choice& choice : parameter.values) values.push_back(detail::datum_of(choice, arena));
      names.push_back(parameter.name);
      lists.push_back(arena.keep(values));
      singles.push_back(values.size() == 1 ? values[0] : lists.back());
    }
    const Expression size(scope_.expression(json["Size"]), names);
    for (const Datum::List* values : {&lists, &singles}) {
      try {
        Arena steps;
        return std::trunc(size.value(*values, steps).as_real());
      } catch (const Undefined& undefined) {
        if (values == &singles)
          size.refuse({undefined.why + " (in a Size, write max(NAME) for a parameter)"});
      }
    }
    return 0;
  }

  std::size_t count_of(const JsonValue& json, const Type& type) {
    const auto item_bytes = static_cast<double>(type.lanes * bytes_of(type.element));
    const bool from_file = !has(json, "Size") && same_name(json["FillType"].text(), "BinaryRaw");
    const double size =
        from_file ? std::floor(static_cast<double>(file_of(json).second) / item_bytes) : size_of(json);
    if (size < 1) refuse("its Size must be 1 or more");
    reserve(size * item_bytes);
    return static_cast<std::size_t>(size) * type.lanes;
  }

  [[nodiscard]] std::pair<std::string, std::uintmax_t> file_of(const JsonValue& json) const {
    const std::string path = scope_.path(text_at(json, "DataSource"));
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) refuse(path + ": " + error.message());
    return {path, size};
  }

  [[nodiscard]] Bytes read_file(const JsonValue& json, std::size_t wanted) const {
    const auto [path, size] = file_of(json);
    if (size != wanted) refuse(fmt::format("{} has {} bytes, and {} are needed", path, size, wanted));
    Bytes bytes(wanted);
    if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
      refuse(path + " cannot be read");
    return bytes;
  }

  Bytes generated(const JsonValue& json, const Argument& argument) {
    if (!has(json, "DataSource")) refuse("DataSource is missing");
    const std::vector<std::string> names = {"i"};
    const Expression generator(scope_.expression(json["DataSource"]), names);
    Arena arena;
    return filled(argument.type, argument.count, [&](std::size_t i) {
      const std::array index = {whole(static_cast<std::int64_t>(i))};
      steps_ += std::exchange(arena, {}).steps();
      if (steps_ > most_generator_steps) refuse("the generators take over the limit of 2^31 steps");
      try {
        return generator.value(index, arena);
      } catch (const Undefined& undefined) {
        generator.refuse(undefined, names, index);
      }
    });
  }

  // Unless `in_full`, a constant is one element.
  Bytes data_of(const JsonValue& json, const Argument& argument, bool in_full) {
    enum : std::size_t { constant, random, generator, raw };
    const std::string fill = text_at(json, "FillType", "Constant");
    if (same_name(fill, "Script") || same_name(fill, "BinaryHDF"))
      refuse(
          "kiln runs no scripts and reads no HDF; write the data to a file, and use the FillType BinaryRaw");
    const std::size_t how = match_name(fill, {"Constant", "Random", "Generator", "BinaryRaw"}, "FillType");
    if (how == raw) return read_file(json, argument.count * bytes_of(argument.type));
    if (how == generator) return generated(json, argument);
    const double number = number_at(json, "FillValue", how == random ? 1 : 0);
    if (how == constant) {
      const auto* integer = std::get_if<std::int64_t>(&json["FillValue"].content);
      const Datum value = integer != nullptr ? whole(*integer) : real(number);
      return filled(argument.type, in_full ? argument.count : 1, [&](std::size_t) { return value; });
    }
    const std::uint64_t own = seeds_.bits();
    Random numbers(has(json, "RandomSeed") ? truncated(number_at(json, "RandomSeed", 0)).integer : own);
    return filled(argument.type, argument.count,
                  [&](std::size_t) { return real(number * numbers.uniform(0, 1)); });
  }

  const Scope& scope_;
  Random seeds_;
  SourceKernel& kernel_;
  double reserved_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace

void read_arguments(const JsonValue& specification, const Scope& scope, std::uint64_t seed,
                    SourceKernel& kernel) {
  const std::vector<JsonValue>& arguments = list_at(specification, "Arguments");
  if (arguments.size() > Linkage::most_arguments) refuse("there are over 128 arguments");
  const bool marks_outputs =
      std::ranges::any_of(arguments, [](const JsonValue& json) { return number_at(json, "Output", 0) != 0; });
  Reader reader(scope, seed, kernel);
  int number = 0;
  for (const JsonValue& json : arguments) {
    const std::string name = text_at(json, "Name", fmt::format("argument{}", ++number).c_str());
    within("argument " + quoted_text(name), [&] { reader.add(json, name, marks_outputs); });
  }
  for (const JsonValue& json : list_at(specification, "ReferenceArguments"))
    within("the reference of " + quoted_text(json["TargetName"].text()), [&] { reader.add_reference(json); });
}

}  // namespace kiln::detail::t1
