#include "bench/ops/case.hpp"

#include <algorithm>
#include <cmath>
#include <new>

#include "jit/support/random.hpp"

namespace kiln::bench::ops {
namespace {

constexpr std::align_val_t page{4096};

}  // namespace

Floats::Floats(std::int64_t count)
    : count_(static_cast<std::size_t>(count)),
      data_(static_cast<float*>(::operator new(count_ * sizeof(float), page)),
            [](float* memory) { ::operator delete(memory, page); }) {
  std::ranges::fill(span(), std::nanf(""));
}

Floats Floats::random(std::int64_t count, std::uint64_t seed, float scale) {
  Floats floats(count);
  detail::Random random(seed);
  for (float& value : floats.span()) value = scale * random.bell();
  return floats;
}

std::string winner_of(const AnyPrepared& prepared) {
  const Result winner = prepared.results().back();
  return winner.kernel + " " + to_string(winner.params);
}

}  // namespace kiln::bench::ops
