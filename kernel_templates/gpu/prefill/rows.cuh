// Moves the rows of one head between global and shared memory.
#pragma once

#include "kernel_templates/gpu/prefill/layout.cuh"

namespace kiln::gpu::prompt {

// `size` values of one head of q, k, v or out. In shared memory they take `ValueBytes` each, and are padded
// to `width`.
template <Element Type, int ValueBytes, int MostWidth>
class HeadRows {
 public:
  KILN_DEVICE HeadRows(const void* data, i64 first, i64 stride, int size, int width, int pitch)
      : data_(static_cast<const u8*>(data) + first * bytes),
        stride_(stride * bytes),
        size_(size),
        width_(width),
        pitch_(pitch),
        is_wide_(bytes == ValueBytes && size % vector == 0 && has_aligned_rows(Type, data_, stride, 2)) {}

  // Starts to copy `Rows` rows from `first` on. Those from `end` on, and the padding, become zeros.
  template <int Rows, int Threads>
  KILN_DEVICE void fetch(u8* tile, int first, int end) const {
    if (!is_wide_) {
      fetch_narrow<Rows, Threads>(tile, first, end);
      return;
    }
    // Eight threads take 128 bytes of a row.
    const int thread = static_cast<int>(thread_index().x % Threads);
    const int own_row = thread / 8;
    const int own = thread % 8 * vector;
    const u8* from = data_ + (first + own_row) * stride_ + own * bytes;
    u8* to = tile + own_row * pitch_ + own * bytes;
    KILN_UNROLL for (int row = 0; row < Rows; row += Threads / 8) {
      const bool has_row = row + Threads / 8 <= Rows || row + own_row < Rows;
      KILN_UNROLL for (int value = 0; value < MostWidth; value += 8 * vector) {
        if (!has_row || !lies_before(value, own, width_)) continue;
        copy_or_zero(to + row * pitch_ + value * bytes, from + value * bytes,
                     row < end - first - own_row && (size_ == width_ || lies_before(value, own, size_)));
      }
      from += Threads / 8 * stride_;
    }
  }

  // One warp stores `count` rows.
  KILN_DEVICE void put_out(const u8* tile, int first, int count) const {
    const int lane = static_cast<int>(thread_index().x % warp_size);
    const int pieces = is_wide_ ? size_ / vector : size_;
    u8* const data = const_cast<u8*>(data_) + first * stride_;
    KILN_NO_UNROLL for (int i = lane; i < count * pieces; i += warp_size) {
      if (is_wide_) {
        const int row = i / most(size_ / vector, 1);
        const int byte = (i - row * (size_ / vector)) * 16;
        store(data + row * stride_ + byte, load_shared<Words<4>>(tile + row * pitch_ + byte));
      } else {
        const float value =
            load_element(ValueBytes == 4 ? Element::f32 : Type, tile + i / size_ * pitch_, i % size_);
        store_element(Type, data + i / size_ * stride_, i % size_, value);
      }
    }
  }

 private:
  static constexpr int bytes = bytes_of(Type);
  static constexpr int vector = 16 / bytes;

  template <int Rows, int Threads>
  KILN_DEVICE void fetch_narrow(u8* tile, int first, int end) const {
    constexpr int batch = 4;  // rows whose loads are in flight together
    KILN_NO_UNROLL for (u32 at = thread_index().x % Threads; at < Rows / batch * static_cast<u32>(width_);
                        at += Threads) {
      const auto row = static_cast<int>(at / width_ * batch);
      const auto value = static_cast<int>(at % width_);
      u32 bits[batch];
      KILN_UNROLL for (int i = 0; i < batch; ++i)
        bits[i] = load_bits(Type, data_ + (first + row + i) * stride_ + value * bytes,
                            first + row + i < end && value < size_);
      KILN_UNROLL for (int i = 0; i < batch; ++i)
        store_shared_bits<ValueBytes>(Type, tile + (row + i) * pitch_ + value * ValueBytes, bits[i]);
    }
  }

  // Often a constant.
  static KILN_DEVICE bool lies_before(int value, int own, int end) {
    return value + 8 * vector <= end || (value < end && value + own < end);
  }

  const u8* data_;
  i64 stride_;
  int size_;
  int width_;
  int pitch_;
  bool is_wide_;
};

}  // namespace kiln::gpu::prompt
