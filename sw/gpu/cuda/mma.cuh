#pragma once

// A warp's tensor-core instructions. docs/cuda.md says which lane holds which element.
#include "half.cuh"

namespace systole::gpu {

/// What products of T are summed in.
template <class T>
struct SumOf {
  using Type = float;
};

template <>
struct SumOf<int8_t> {
  using Type = int;
};

template <class T>
using Sum = typename SumOf<T>::Type;

/// d[16 x 8] += a[16 x K] * b[K x 8], where K elements of T take 32 bytes. The 8-bit floats need Ada or Hopper.
template <class T>
SYSTOLE_DEVICE void mma(Sum<T>* d, const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define SYSTOLE_MMA(form, sum)                                                                             \
  asm volatile("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3])                                                \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kSame<T, bf16>) {
    SYSTOLE_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  } else if constexpr (kSame<T, f16>) {
    SYSTOLE_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else if constexpr (kSame<T, tf32>) {
    SYSTOLE_MMA("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
  } else if constexpr (kSame<T, e4m3>) {
    SYSTOLE_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
  } else if constexpr (kSame<T, e5m2>) {
    SYSTOLE_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
  } else {
    static_assert(kSame<T, int8_t>, "mma takes bf16, f16, tf32, e4m3, e5m2 or int8_t");
    SYSTOLE_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
  }
#undef SYSTOLE_MMA
}

// 1, 2 or 4 matrices of 8 x 8 16-bit elements. Lane 8j + r gives the address of row r of matrix j. stmatrix needs
// Hopper.
#define SYSTOLE_MATRICES(name, suffix)                                                                                 \
  SYSTOLE_DEVICE void ld##name(unsigned(&r)[1], SharedAddress row) {                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x1" suffix ".shared.b16 {%0}, [%1];" : "=r"(r[0]) : "r"(row) : "memory"); \
  }                                                                                                                    \
  SYSTOLE_DEVICE void ld##name(unsigned(&r)[2], SharedAddress row) {                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" suffix ".shared.b16 {%0, %1}, [%2];"                                  \
                 : "=r"(r[0]), "=r"(r[1])                                                                              \
                 : "r"(row)                                                                                            \
                 : "memory");                                                                                          \
  }                                                                                                                    \
  SYSTOLE_DEVICE void ld##name(unsigned(&r)[4], SharedAddress row) {                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];"                          \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                                                      \
                 : "r"(row)                                                                                            \
                 : "memory");                                                                                          \
  }                                                                                                                    \
  SYSTOLE_DEVICE void st##name(SharedAddress row, const unsigned(&r)[2]) {                                             \
    asm volatile("stmatrix.sync.aligned.m8n8.x2" suffix ".shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(r[0]), "r"(r[1]) \
                 : "memory");                                                                                          \
  }                                                                                                                    \
  SYSTOLE_DEVICE void st##name(SharedAddress row, const unsigned(&r)[4]) {                                             \
    asm volatile("stmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(r[0]),   \
                 "r"(r[1]), "r"(r[2]), "r"(r[3])                                                                       \
                 : "memory");                                                                                          \
  }
SYSTOLE_MATRICES(matrix, "")
SYSTOLE_MATRICES(matrix_transposed, ".trans")
#undef SYSTOLE_MATRICES

}  // namespace systole::gpu
