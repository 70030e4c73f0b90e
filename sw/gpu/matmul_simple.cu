// The first three rungs of the matmul ladder: one thread for each element of c.
#include "matmul/product.cuh"

namespace systole::gpu::matmul {

template <class T>
SYSTOLE_DEVICE Sum<T> element(const char* matrix, size_t pitch, int row, int column) {
  return static_cast<Sum<T>>(reinterpret_cast<const T*>(matrix + row * pitch)[column]);
}

template <class T>
SYSTOLE_DEVICE void store(const Product& p, Place at, Sum<T> sum) {
  if (kNarrows<T> && p.output != Output::kSums) {
    reinterpret_cast<T*>(p.c_row(at.row))[at.column] = static_cast<T>(sum);
  } else {
    reinterpret_cast<Sum<T>*>(p.c_row(at.row))[at.column] = sum;
  }
}

/// Reads every operand from global memory.
template <class T, Layout B>
SYSTOLE_DEVICE void dot_product(const Product& p, Place at) {
  const int steps = sampled_bound<0>(p.k / kNaiveStep);
  if (at.row >= p.m || at.column >= p.n) {
    return;
  }
  const char* a = p.a + at.row * p.a_pitch;
  const char* b = p.b + at.column * (B == Layout::kn ? sizeof(T) : p.b_pitch);
  Sum<T> sum = 0;
  const auto add_next = [&] {
    sum += element<T>(a, 0, 0, 0) * element<T>(b, 0, 0, 0);
    a += sizeof(T);
    b += B == Layout::kn ? p.b_pitch : sizeof(T);
  };
  for (int step = 0; step < steps; ++step) {
    lap<0>();
#pragma unroll
    for (int i = 0; i < kNaiveStep; ++i) {
      add_next();
    }
  }
#pragma nounroll
  for (int i = 0; i < p.k % kNaiveStep; ++i) {
    add_next();
  }
  store<T>(p, at, sum);
}

/// A warp's lanes go down a column of c, so each reads a sector of a of its own.
template <class T, Layout B>
SYSTOLE_DEVICE void naive(const Product& p) {
  const Place origin = block_origin<32, 8>(p);
  dot_product<T, B>(p, {origin.row + int(threadIdx.x % 32), origin.column + int(threadIdx.x / 32)});
}

/// A warp's lanes go along a row of c, so they share one element of a and read neighbours in b[k, n].
template <class T, Layout B>
SYSTOLE_DEVICE void coalesced(const Product& p) {
  const Place origin = block_origin<8, 32>(p);
  dot_product<T, B>(p, {origin.row + int(threadIdx.x / 32), origin.column + int(threadIdx.x % 32)});
}

/// A block fetches square tiles of a and b into shared memory, and uses each element 32 times.
template <class T, Layout B>
SYSTOLE_DEVICE void shared(const Product& p) {
  constexpr int kSide = kSharedStep;
  __shared__ __align__(16) Sum<T> a_tile[kSide][kSide];
  __shared__ Sum<T> b_tile[kSide][kSide + 1];  // The padding lets a warp write a column without conflicts.
  const Place origin = block_origin<kSide, kSide>(p);
  const int x = int(threadIdx.x % kSide);
  const int y = int(threadIdx.x / kSide);
  const int steps = sampled_bound<0>(p.steps);
  Sum<T> sum = 0;
  for (int step = 0; step < steps; ++step) {
    lap<0>();
    const int k = step * kSide;
    a_tile[y][x] = origin.row + y < p.m && k + x < p.k ? element<T>(p.a, p.a_pitch, origin.row + y, k + x) : 0;
    if constexpr (B == Layout::kn) {
      b_tile[y][x] = k + y < p.k && origin.column + x < p.n ? element<T>(p.b, p.b_pitch, k + y, origin.column + x) : 0;
    } else {
      b_tile[x][y] = origin.column + y < p.n && k + x < p.k ? element<T>(p.b, p.b_pitch, origin.column + y, k + x) : 0;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
      sum += a_tile[y][i] * b_tile[i][x];
    }
    __syncthreads();
  }
  if (origin.row + y < p.m && origin.column + x < p.n) {
    store<T>(p, {origin.row + y, origin.column + x}, sum);
  }
}

#define SYSTOLE_RUNGS(T, B)                                                          \
  SYSTOLE_MATMUL_KERNEL(naive_##T##_##B##_32x8, 256, 6, naive<T, Layout::B>)         \
  SYSTOLE_MATMUL_KERNEL(coalesced_##T##_##B##_8x32, 256, 6, coalesced<T, Layout::B>) \
  SYSTOLE_MATMUL_KERNEL(shared_##T##_##B##_32x32, 1024, 2, shared<T, Layout::B>)
SYSTOLE_RUNGS(f32, kn)
SYSTOLE_RUNGS(f32, nk)
SYSTOLE_RUNGS(bf16, kn)
SYSTOLE_RUNGS(bf16, nk)
SYSTOLE_RUNGS(f16, kn)
SYSTOLE_RUNGS(f16, nk)
SYSTOLE_RUNGS(i8, kn)
SYSTOLE_RUNGS(i8, nk)

}  // namespace systole::gpu::matmul
