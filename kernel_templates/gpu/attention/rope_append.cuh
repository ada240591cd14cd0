// rope_append on a GPU. A block serves one token, and a warp a few of its heads. The lanes take
// neighbouring values, and each 32 of them one block of a quantized cache. While those loads are under way,
// the block works out the token's angles, each once, in shared memory.
#pragma once

#include "kernel_templates/common/rope_append.hpp"
#include "kernel_templates/gpu/attention/math.cuh"

namespace kiln::gpu {

struct RopeTuning {
  int warps = 4;
  int heads = 1;  // of each warp
};

template <class Quant, RopeTuning T, class Shape>
class RopeCode {
 public:
  using Call = RopeAppendCall;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    const RopeAppendProblem problem = Shape::resolve(call.problem);
    const RopeAppendArgs& args = call.args;
    const i64 token = block_index().x;
    const int first = (static_cast<int>(block_index().y) * T.warps + flash::warp_number()) * T.heads;
    Head heads[T.heads] = {};
    KILN_UNROLL for (int h = 0; h < T.heads; ++h) {
      if (first + h < rope::all_heads(problem)) read(problem, args, token, first + h, heads[h]);
    }

    Turns& turns = static_shared<Turns>();
    for (int pair = flash::thread_number(); pair < rope::rotary_of(problem) / 2; pair += T.warps * warp_size)
      turns.at[pair] = rope::turn_of(args.positions[token], args.frequencies[pair], args.magnitude);
    barrier();  // also keeps a value from being turned in place before its partner has read it

    KILN_UNROLL for (int h = 0; h < T.heads; ++h) {
      if (heads[h].target == nullptr) continue;
      if (first + h < rope::turning_heads(problem)) turn(problem, turns, heads[h]);
      write(problem, heads[h], first + h < problem.heads);
    }
  }

 private:
  // A dynamic shape has room for the largest head.
  static constexpr int rounds = static_cast<int>(
      ceil_div(Shape::resolve(RopeAppendProblem{.head_size = max_head_size}).head_size, warp_size));

  struct Turns {
    rope::Turn at[rounds * warp_size / 2];
  };

  struct Head {
    float values[rounds];
    float partners[rounds];
    u8* target;
  };

  struct Role {
    int pair;
    int partner;
  };

  static KILN_DEVICE int index_in(int round) { return round * warp_size + flash::lane_number(); }

  static KILN_DEVICE Role role_of(const RopeAppendProblem& problem, int i) {
    if (problem.pairs == RopePairs::interleaved) return {i / 2, i ^ 1};
    const auto half = static_cast<int>(rope::rotary_of(problem) / 2);
    return i < half ? Role{i, i + half} : Role{i - half, i - half};
  }

  static KILN_DEVICE void read(const RopeAppendProblem& problem, const RopeAppendArgs& args, i64 token,
                               int number, Head& head) {
    const u8* source = rope::source_of(problem, args, token, number);
    KILN_UNROLL for (int round = 0; round < rounds; ++round) {
      const int i = index_in(round);
      if (i < problem.head_size) head.values[round] = load_element(problem.x_type, source, i);
      if (i < rope::rotary_of(problem))
        head.partners[round] = load_element(problem.x_type, source, role_of(problem, i).partner);
    }
    head.target = number < problem.heads ? rope::query_target(problem, args, token, number)
                                         : rope::cache_target<Quant>(problem, args, token, number);
  }

  static KILN_DEVICE void turn(const RopeAppendProblem& problem, const Turns& turns, Head& head) {
    KILN_UNROLL for (int round = 0; round < rounds; ++round) {
      const int i = index_in(round);
      if (i >= rope::rotary_of(problem)) continue;
      const Role role = role_of(problem, i);
      const rope::Turn by = turns.at[role.pair];
      head.values[round] = multiply_add(head.partners[round], role.partner > i ? -by.sin : by.sin,
                                        head.values[round] * by.cos);
    }
  }

  static KILN_DEVICE void write(const RopeAppendProblem& problem, const Head& head, bool is_query) {
    constexpr float limit = rope::largest_stored<Quant>();
    KILN_UNROLL for (int round = 0; round < rounds; ++round) {
      const int i = index_in(round);
      // Where a warp holds two blocks, the second may lie past the head, and its lanes must still shuffle.
      const bool shuffles = warp_size > min_warp_size && BlockQuant<Quant> && !is_query;
      if ((shuffles ? round * warp_size : i) >= problem.head_size) continue;
      const float value = least(most(head.values[round], -limit), limit);
      if (is_query) {
        store_element(problem.x_type, head.target, i, head.values[round]);
      } else if constexpr (DenseQuant<Quant>) {
        store_element(Quant::element, head.target, i, value);
      } else {
        write_code(head.target, round, value, i < problem.head_size);
      }
    }
  }

  static KILN_DEVICE void write_code(u8* target, int round, float value, bool is_inside) {
    constexpr int lanes = Quant::weights;
    static_assert(lanes == min_warp_size);
    const rope::BlockScale scale = rope::block_scale(flash::largest_across<1, lanes>(most(value, -value)));
    if (!is_inside) return;
    const int lane = flash::lane_number();
    u8* block = target + (round * (warp_size / lanes) + lane / lanes) * block_bytes<Quant>;
    if (lane % lanes == 0) store(block, scale.stored);
    block[Quant::low.offset + lane % lanes] = static_cast<u8>(round_to_int(value * scale.inverse));
  }
};

}  // namespace kiln::gpu
