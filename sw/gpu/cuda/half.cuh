#pragma once

// The 16-bit floats are clang's own types, so they convert and compute like any number.
#include "language.cuh"

using __half = _Float16;
using __half2 = _Float16 __attribute__((ext_vector_type(2)));
using __nv_bfloat16 = __bf16;
using __nv_bfloat162 = __bf16 __attribute__((ext_vector_type(2)));
using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

namespace systole::gpu {

using f16 = __half;
using bf16 = __nv_bfloat16;

/// Names of the types that only tensor cores compute with.
enum class e4m3 : unsigned char {};
enum class e5m2 : unsigned char {};
enum class tf32 : unsigned {};

/// Two floats rounded to f16 or bf16, in one instruction.
template <class T>
SYSTOLE_DEVICE unsigned pack(float low, float high) {
  static_assert(kSame<T, bf16> || kSame<T, f16>);
  unsigned pair;
  if constexpr (kSame<T, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

template <class T>
SYSTOLE_DEVICE float2 unpack(unsigned pair) {
  static_assert(kSame<T, bf16> || kSame<T, f16>);
  if constexpr (kSame<T, bf16>) {
    return {bit_cast<float>(pair << 16), bit_cast<float>(pair & 0xFFFF0000U)};
  } else {
    const auto halves = bit_cast<__half2>(pair);
    return {static_cast<float>(halves.x), static_cast<float>(halves.y)};
  }
}

}  // namespace systole::gpu

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SYSTOLE_HALVES(name, T, Pair, fma_one, fma_two)                                                     \
  SYSTOLE_DEVICE float __##name##2float(T x) { return static_cast<float>(x); }                              \
  SYSTOLE_DEVICE T __float2##name(float x) { return static_cast<T>(x); }                                    \
  SYSTOLE_DEVICE T __float2##name##_rn(float x) { return static_cast<T>(x); }                               \
  SYSTOLE_DEVICE unsigned short __##name##_as_ushort(T x) { return __builtin_bit_cast(unsigned short, x); } \
  SYSTOLE_DEVICE T __ushort_as_##name(unsigned short x) { return __builtin_bit_cast(T, x); }                \
  SYSTOLE_DEVICE Pair make_##name##2(T low, T high) { return Pair{low, high}; }                             \
  SYSTOLE_DEVICE Pair __halves2##name##2(T low, T high) { return Pair{low, high}; }                         \
  SYSTOLE_DEVICE Pair __floats2##name##2_rn(float low, float high) {                                        \
    return __builtin_bit_cast(Pair, systole::gpu::pack<T>(low, high));                                      \
  }                                                                                                         \
  SYSTOLE_DEVICE Pair __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }                 \
  SYSTOLE_DEVICE Pair __float22##name##2_rn(float2 x) { return __floats2##name##2_rn(x.x, x.y); }           \
  SYSTOLE_DEVICE float2 __##name##22float2(Pair x) {                                                        \
    return systole::gpu::unpack<T>(__builtin_bit_cast(unsigned, x));                                        \
  }                                                                                                         \
  SYSTOLE_DEVICE float __low2float(Pair x) { return static_cast<float>(x.x); }                              \
  SYSTOLE_DEVICE float __high2float(Pair x) { return static_cast<float>(x.y); }                             \
  SYSTOLE_DEVICE T __hadd(T a, T b) { return a + b; }                                                       \
  SYSTOLE_DEVICE T __hsub(T a, T b) { return a - b; }                                                       \
  SYSTOLE_DEVICE T __hmul(T a, T b) { return a * b; }                                                       \
  SYSTOLE_DEVICE T __hdiv(T a, T b) { return a / b; }                                                       \
  SYSTOLE_DEVICE T __hneg(T x) { return -x; }                                                               \
  SYSTOLE_DEVICE T __hmax(T a, T b) { return __builtin_elementwise_max(a, b); }                             \
  SYSTOLE_DEVICE T __hmin(T a, T b) { return __builtin_elementwise_min(a, b); }                             \
  SYSTOLE_DEVICE T __hfma(T a, T b, T c) { return fma_one(a, b, c); }                                       \
  SYSTOLE_DEVICE Pair __hadd2(Pair a, Pair b) { return a + b; }                                             \
  SYSTOLE_DEVICE Pair __hsub2(Pair a, Pair b) { return a - b; }                                             \
  SYSTOLE_DEVICE Pair __hmul2(Pair a, Pair b) { return a * b; }                                             \
  SYSTOLE_DEVICE Pair __hmax2(Pair a, Pair b) { return __builtin_elementwise_max(a, b); }                   \
  SYSTOLE_DEVICE Pair __hmin2(Pair a, Pair b) { return __builtin_elementwise_min(a, b); }                   \
  SYSTOLE_DEVICE Pair __hfma2(Pair a, Pair b, Pair c) { return fma_two(a, b, c); }
SYSTOLE_HALVES(half, __half, __half2, __builtin_elementwise_fma, __builtin_elementwise_fma)
SYSTOLE_HALVES(bfloat16, __nv_bfloat16, __nv_bfloat162, __nvvm_fma_rn_bf16, __nvvm_fma_rn_bf16x2)
// NOLINTEND(bugprone-macro-parentheses)
#undef SYSTOLE_HALVES
