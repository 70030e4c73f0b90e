// softmax and rmsnorm. The threads along x share a row, and those along y take other rows. They first gather the row's
// statistics, and then make the output from the copy that they kept in shared memory, or from a second read.
#include "../hal/kernels/gpu_vector_tiles.hpp"
#include "vector/elements.cuh"

using namespace systole::gpu;
using namespace systole::hal;

extern __shared__ __align__(16) float meeting[];

namespace {

/// Combines a value from each of a row's threads: a power of two up to a warp, or the whole block.
template <class Combine>
SYSTOLE_DEVICE float across_row(float value, float neutral, float* slots, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const float other = __shfl_xor_sync(kAllLanes, value, distance);
    value = combine(value, distance < static_cast<int>(blockDim.x) ? other : neutral);
  }
  if (blockDim.x > 32) {
    const unsigned lane = threadIdx.x % 32;
    if (lane == 0) {
      slots[threadIdx.x / 32] = value;
    }
    __syncthreads();
    value = lane < blockDim.x / 32 ? slots[lane] : neutral;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
    }
  }
  return value;
}

SYSTOLE_DEVICE float row_sum(float value) {
  return across_row(value, 0, meeting, [](float a, float b) { return a + b; });
}

class Softmax {
 public:
  static constexpr bool kHasGain = false;
  static constexpr float kNeutral = -INFINITY;

  template <int Count>
  SYSTOLE_DEVICE void gather(const float (&values)[Count]) {
    float top = top_;
#pragma unroll
    for (const float value : values) {
      top = fmaxf(top, value);
    }
    raise_top(top);
#pragma unroll
    for (const float value : values) {
      // Beside the greatest weight, which is 1, a subnormal one adds nothing.
      total_ += fast_exp2((value - top) * kLog2E);
    }
  }

  SYSTOLE_DEVICE void settle(size_t /*columns*/) {
    raise_top(across_row(top_, kNeutral, meeting + 32, [](float a, float b) { return fmaxf(a, b); }));
    factor_ = 1 / row_sum(total_);
  }

  SYSTOLE_DEVICE float output(float x, float /*gain*/) const { return exp2f((x - top_) * kLog2E) * factor_; }

 private:
  static constexpr float kLog2E = M_LOG2E;

  SYSTOLE_DEVICE void raise_top(float top) {
    total_ *= fast_exp2((top_ - top) * kLog2E);
    top_ = top;
  }

  float top_ = -FLT_MAX;
  float total_ = 0;
  float factor_ = 0;
};

class RmsNorm {
 public:
  static constexpr bool kHasGain = true;
  static constexpr float kNeutral = 0;

  template <int Count>
  SYSTOLE_DEVICE void gather(const float (&values)[Count]) {
#pragma unroll
    for (const float value : values) {
      squares_ = fmaf(value, value, squares_);
    }
  }

  SYSTOLE_DEVICE void settle(size_t columns) {
    factor_ = 1 / sqrtf(row_sum(squares_) / static_cast<float>(columns) + kEpsilon);
  }

  SYSTOLE_DEVICE float output(float x, float gain) const { return x * factor_ * gain; }

 private:
  static constexpr float kEpsilon = 1e-6F;

  float squares_ = 0;
  float factor_ = 0;
};

/// One thread's packs of a row. Past the row's end it loads the last pack again, which needs no branch.
template <class Operation, class T, int Width>
class RowShare {
 public:
  SYSTOLE_DEVICE RowShare(size_t row, unsigned packs) : start_(row * packs), packs_(packs) {}

  SYSTOLE_DEVICE void gather(const T* x, bool keep) {
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < packs_; first += kBatch * blockDim.x) {
      Elements batch[kBatch];
      load(batch, reinterpret_cast<const Elements*>(x) + start_, first);
      float values[kBatch * Width];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const unsigned index = first + i * blockDim.x;
        if (keep && index < packs_) {
          batch[i].store(kept() + index);
        }
        batch[i].widen(values + i * Width);
#pragma unroll
        for (int j = i * Width; j < (i + 1) * Width; ++j) {
          values[j] = index < packs_ ? values[j] : Operation::kNeutral;
        }
      }
      operation_.gather(values);
    }
    operation_.settle(size_t{packs_} * Width);
  }

  SYSTOLE_DEVICE void write(const T* x, const T* w, T* y, bool keep) const {
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < packs_; first += kBatch * blockDim.x) {
      Elements batch[kBatch];
      Elements gains[kBatch] = {};
      if (keep) {
        load(batch, kept(), first);
      } else {
        load(batch, reinterpret_cast<const Elements*>(x) + start_, first);
      }
      if constexpr (Operation::kHasGain) {
        load(gains, reinterpret_cast<const Elements*>(w), first);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (const unsigned index = first + i * blockDim.x; index < packs_) {
          output(batch[i], gains[i]).store(reinterpret_cast<Elements*>(y) + start_ + index);
        }
      }
    }
  }

 private:
  using Elements = Pack<T, Width>;
  static constexpr int kBatch = row_batch(Width);

  SYSTOLE_DEVICE Elements* kept() const {
    return reinterpret_cast<Elements*>(meeting + kRowMeetingBytes / sizeof(float)) + threadIdx.y * packs_;
  }

  SYSTOLE_DEVICE void load(Elements (&batch)[kBatch], const Elements* row, unsigned first) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      batch[i] = Elements::load(row + min(first + i * blockDim.x, packs_ - 1));
    }
  }

  SYSTOLE_DEVICE Elements output(Elements x, Elements w) const {
    float values[Width];
    float gains[Width];
    x.widen(values);
    w.widen(gains);
#pragma unroll
    for (int i = 0; i < Width; ++i) {
      values[i] = operation_.output(values[i], gains[i]);
    }
    return Elements::narrowed(values);
  }

  size_t start_;
  unsigned packs_;
  Operation operation_;
};

template <class Operation, int Width, class T>
SYSTOLE_DEVICE void rowwise(const T* x, const T* w, T* y, size_t rows, unsigned packs, bool keep) {
  const size_t row = size_t{blockIdx.x} * blockDim.y + threadIdx.y;
  // A thread without a row has no packs, but takes part in its warp's shuffles.
  RowShare<Operation, T, Width> share(row, row < rows ? packs : 0);
  share.gather(x, keep);
  share.write(x, w, y, keep);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ROW_KERNEL(name, Operation, T, width)                                                                   \
  extern "C" __global__ __launch_bounds__(kMostRowThreads) void name(const T* x, const T* w, T* y, size_t rows, \
                                                                     unsigned packs, unsigned keep) {           \
    rowwise<Operation, width>(x, w, y, rows, packs, keep != 0);                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define ROW_KERNELS(name, T)                               \
  ROW_KERNEL(softmax_##name, Softmax, T, kPackElements<T>) \
  ROW_KERNEL(softmax_unaligned_##name, Softmax, T, 1)      \
  ROW_KERNEL(rmsnorm_##name, RmsNorm, T, kPackElements<T>) \
  ROW_KERNEL(rmsnorm_unaligned_##name, RmsNorm, T, 1)
SYSTOLE_FLOAT_TYPES(ROW_KERNELS)
