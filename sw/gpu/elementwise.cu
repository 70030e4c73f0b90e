// add and copy. Each block takes one stretch of the flat tensors, 16 bytes a thread at a time.
#include "../hal/kernels/gpu_vector_tiles.hpp"
#include "vector/elements.cuh"

using namespace systole::gpu;
using systole::hal::kElementwisePacks;
using systole::hal::kElementwiseThreads;

namespace {

struct Add {
  static constexpr bool kReadsW = true;

  template <class T, int Count>
  static SYSTOLE_DEVICE Pack<T, Count> of(Pack<T, Count> x, Pack<T, Count> w) {
    if constexpr (kSame<T, uint8_t> && Count > 1) {
      // Without their top bits, no byte carries into the next.
      constexpr unsigned kTops = 0x80808080;
      auto a = bit_cast<Pack<unsigned, Count / 4>>(x);
      const auto b = bit_cast<Pack<unsigned, Count / 4>>(w);
#pragma unroll
      for (int i = 0; i < Count / 4; ++i) {
        a.at[i] = ((a.at[i] & ~kTops) + (b.at[i] & ~kTops)) ^ ((a.at[i] ^ b.at[i]) & kTops);
      }
      return bit_cast<Pack<T, Count>>(a);
    } else if constexpr (kSame<T, uint8_t> || kSame<T, unsigned>) {
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        x.at[i] += w.at[i];
      }
      return x;
    } else {
      float a[Count];
      float b[Count];
      x.widen(a);
      w.widen(b);
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        a[i] += b[i];
      }
      return Pack<T, Count>::narrowed(a);
    }
  }
};

struct Copy {
  static constexpr bool kReadsW = false;

  template <class Elements>
  static SYSTOLE_DEVICE Elements of(Elements x, Elements /*w*/) {
    return x;
  }
};

/// Does `Packs` packs for each thread, from `first` on. All loads come before any store, so that they overlap.
template <class Operation, int Packs, class Elements>
SYSTOLE_DEVICE void apply(const void* x, const void* w, void* y, size_t first) {
  Elements left[Packs];
  Elements right[Packs] = {};
#pragma unroll
  for (int i = 0; i < Packs; ++i) {
    left[i] = Elements::load(static_cast<const Elements*>(x) + first + i * kElementwiseThreads);
    if constexpr (Operation::kReadsW) {
      right[i] = Elements::load(static_cast<const Elements*>(w) + first + i * kElementwiseThreads);
    }
  }
#pragma unroll
  for (int i = 0; i < Packs; ++i) {
    Operation::of(left[i], right[i]).store(static_cast<Elements*>(y) + first + i * kElementwiseThreads);
  }
}

template <class Operation, class T>
SYSTOLE_DEVICE void elementwise(const T* x, const T* w, T* y, size_t elements) {
  using Wide = Pack<T, kPackElements<T>>;
  constexpr size_t kBlockPacks = size_t{kElementwiseThreads} * kElementwisePacks;
  const size_t packs = elements / kPackElements<T>;
  const size_t start = blockIdx.x * kBlockPacks;
  if (start + kBlockPacks <= packs) {
    apply<Operation, kElementwisePacks, Wide>(x, w, y, start + threadIdx.x);
    return;
  }
#pragma unroll 1
  for (size_t index = start + threadIdx.x; index < packs; index += kElementwiseThreads) {
    apply<Operation, 1, Wide>(x, w, y, index);
  }
  if (const size_t index = packs * kPackElements<T> + threadIdx.x; index < elements) {
    apply<Operation, 1, Pack<T, 1>>(x, w, y, index);
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ADD_KERNEL(name, T)                                                                                  \
  extern "C" __global__ __launch_bounds__(kElementwiseThreads) void add_##name(const T* x, const T* w, T* y, \
                                                                               size_t elements) {            \
    elementwise<Add>(x, w, y, elements);                                                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)
SYSTOLE_FLOAT_TYPES(ADD_KERNEL)
ADD_KERNEL(u8, uint8_t)
ADD_KERNEL(u32, unsigned)

extern "C" __global__ __launch_bounds__(kElementwiseThreads) void copy(const uint8_t* x, uint8_t* y, size_t bytes) {
  elementwise<Copy>(x, x, y, bytes);
}
