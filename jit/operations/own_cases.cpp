// Test data for users' own operations.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "jit/support/random.hpp"
#include "kiln/error.hpp"
#include "kiln/test_data.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_elements = std::size_t{1} << 40;

bool is_output(const Argument& argument) { return argument.use == Use::out || argument.use == Use::in_out; }

std::size_t size_of(const Argument& argument) {
  if (argument.count > most_elements) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("the test array {} has {} elements; it may have 0 to 2^40", argument.name,
                            static_cast<std::int64_t>(argument.count)));
  }
  return argument.count != 0 ? argument.count * bytes_of(argument.type)
                             : std::max(argument.data.size(), argument.expected.size());
}

Bytes random_values(const Argument& argument, Random& random) {
  Bytes bytes(size_of(argument));
  const std::size_t step = bytes_of(argument.type);
  const auto fill = [&](const auto& next) {
    for (std::size_t at = 0; at + step <= bytes.size(); at += step) {
      const auto value = next();
      std::memcpy(&bytes[at], &value, std::min(step, sizeof value));
    }
  };
  const auto real = [&] { return random.uniform(-1, 1); };
  switch (argument.type) {
    case DataType::f32:
      fill(real);
      break;
    case DataType::f64:
      fill([&] { return double{real()}; });
      break;
    case DataType::f16:
      fill([&] { return float_to_f16(real()); });
      break;
    case DataType::bf16:
      fill([&] { return float_to_bf16(real()); });
      break;
    default:
      fill([&] { return random.below(100); });
  }
  return bytes;
}

// As a launch finds it.
Bytes contents_of(const Argument& argument) {
  Bytes bytes(size_of(argument), std::byte{0xFF});
  const Bytes& data = argument.data;
  for (std::size_t at = 0; !data.empty() && at < bytes.size(); at += data.size())
    std::memcpy(&bytes[at], data.data(), std::min(data.size(), bytes.size() - at));
  return bytes;
}

void run_reference(TestLaunch& launch) {
  Bytes call = launch.call;
  std::vector<Bytes> memory;
  memory.reserve(launch.arrays.size());
  for (const TestArray& array : launch.arrays) {
    const std::byte* address = memory.emplace_back(contents_of(array.argument)).data();
    std::memcpy(&call[launch.args_offset + array.offset], static_cast<const void*>(&address), sizeof address);
  }
  launch.reference(call.data());
  for (std::size_t i = 0; i < memory.size(); ++i) {
    Argument& argument = launch.arrays[i].argument;
    if (is_output(argument) && argument.expected.empty()) argument.expected = std::move(memory[i]);
  }
}

void check_arrays(const std::vector<TestArray>& arrays) {
  for (const TestArray& array : arrays) {
    if (std::ranges::count(arrays, array.offset, &TestArray::offset) > 1)
      throw Error(ErrorKind::invalid_input, fmt::format("test_data names {} twice", array.argument.name));
  }
  if (std::ranges::none_of(arrays, is_output, &TestArray::argument)) {
    throw Error(ErrorKind::invalid_input,
                "test_data names no output, so no variant could be checked; call data.out or data.in_out");
  }
}

}  // namespace

bool has_reference(const TestLaunch& launch) {
  return launch.reference != nullptr || std::ranges::any_of(launch.arrays, [](const TestArray& array) {
           return !array.argument.expected.empty();
         });
}

Cost cost_of(const TestLaunch& launch) {
  Cost cost;
  for (const TestArray& array : launch.arrays) {
    const auto bytes = static_cast<double>(size_of(array.argument));
    cost.bytes += array.argument.use == Use::in_out ? 2 * bytes : bytes;
    cost.held += 4 * bytes;
  }
  return cost;
}

Case case_of(TestLaunch launch, std::uint64_t seed) {
  check_arrays(launch.arrays);
  Random random(seed);
  for (TestArray& array : launch.arrays) {
    Argument& argument = array.argument;
    const bool is_read = argument.use == Use::in || argument.use == Use::in_out;
    if (is_read && argument.data.empty()) argument.data = random_values(argument, random);
  }
  if (launch.reference != nullptr) run_reference(launch);
  Case made{.name = fmt::format("m={}", launch.extent), .extent = launch.extent, .call = launch.call};
  for (const TestArray& array : launch.arrays) {
    if (size_of(array.argument) != 0)
      add_array(made, launch.args_offset + array.offset, array.argument, has_reference(launch));
  }
  return made;
}

}  // namespace kiln::detail
