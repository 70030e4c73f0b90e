#pragma once

// Arithmetic that one or a few instructions give, and the elementary functions built on it.
#include "language.cuh"

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_PI 3.14159265358979323846
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.44269504088896340736
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

template <class A, class B>
constexpr auto min(A a, B b) {
  using T = decltype(a + b);
  return __builtin_is_constant_evaluated() ? (T(b) < T(a) ? T(b) : T(a)) : __builtin_elementwise_min(T(a), T(b));
}

template <class A, class B>
constexpr auto max(A a, B b) {
  using T = decltype(a + b);
  return __builtin_is_constant_evaluated() ? (T(a) < T(b) ? T(b) : T(a)) : __builtin_elementwise_max(T(a), T(b));
}

template <class T>
SYSTOLE_DEVICE auto abs(T x) {
  return __builtin_elementwise_abs(+x);
}

#define SYSTOLE_UNARY(name)                                                \
  SYSTOLE_DEVICE float name##f(float x) { return __builtin_##name##f(x); } \
  SYSTOLE_DEVICE float name(float x) { return __builtin_##name##f(x); }    \
  SYSTOLE_DEVICE double name(double x) { return __builtin_##name(x); }
SYSTOLE_UNARY(fabs)
SYSTOLE_UNARY(floor)
SYSTOLE_UNARY(ceil)
SYSTOLE_UNARY(trunc)
SYSTOLE_UNARY(rint)
SYSTOLE_UNARY(round)
#undef SYSTOLE_UNARY

#define SYSTOLE_BINARY(name)                                                           \
  SYSTOLE_DEVICE float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
  template <class A, class B>                                                          \
  SYSTOLE_DEVICE auto name(A x, B y) {                                                 \
    if constexpr (systole::gpu::kSame<decltype(x + y), float>) {                       \
      return __builtin_##name##f(x, y);                                                \
    } else {                                                                           \
      return __builtin_##name(x, y);                                                   \
    }                                                                                  \
  }
SYSTOLE_BINARY(fmin)
SYSTOLE_BINARY(fmax)
SYSTOLE_BINARY(copysign)
#undef SYSTOLE_BINARY

SYSTOLE_DEVICE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
SYSTOLE_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
SYSTOLE_DEVICE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
SYSTOLE_DEVICE float sqrtf(float x) { return __nvvm_sqrt_rn_f(x); }
SYSTOLE_DEVICE float sqrt(float x) { return sqrtf(x); }
SYSTOLE_DEVICE double sqrt(double x) { return __nvvm_sqrt_rn_d(x); }
SYSTOLE_DEVICE float rsqrtf(float x) { return __nvvm_rsqrt_approx_f(x); }
SYSTOLE_DEVICE float rsqrt(float x) { return rsqrtf(x); }
SYSTOLE_DEVICE double rsqrt(double x) { return 1 / sqrt(x); }

template <class T>
SYSTOLE_DEVICE bool isnan(T x) {
  return __builtin_isnan(x);
}
template <class T>
SYSTOLE_DEVICE bool isinf(T x) {
  return __builtin_isinf(x);
}
template <class T>
SYSTOLE_DEVICE bool isfinite(T x) {
  return __builtin_isfinite(x);
}

SYSTOLE_DEVICE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
SYSTOLE_DEVICE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
SYSTOLE_DEVICE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
SYSTOLE_DEVICE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
SYSTOLE_DEVICE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
SYSTOLE_DEVICE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
SYSTOLE_DEVICE int __float2int_rn(float x) { return __nvvm_f2i_rn(x); }
SYSTOLE_DEVICE int __float2int_rz(float x) { return __nvvm_f2i_rz(x); }
SYSTOLE_DEVICE int __float2int_rd(float x) { return __nvvm_f2i_rm(x); }
SYSTOLE_DEVICE int __float2int_ru(float x) { return __nvvm_f2i_rp(x); }
SYSTOLE_DEVICE float __int2float_rn(int x) { return __nvvm_i2f_rn(x); }

SYSTOLE_DEVICE int __popc(unsigned x) { return __builtin_popcount(x); }
SYSTOLE_DEVICE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
SYSTOLE_DEVICE int __clz(unsigned x) { return x == 0 ? 32 : __builtin_clz(x); }
SYSTOLE_DEVICE int __clzll(unsigned long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
SYSTOLE_DEVICE int __ffs(unsigned x) { return __builtin_ffs(static_cast<int>(x)); }
SYSTOLE_DEVICE int __ffsll(unsigned long long x) { return __builtin_ffsll(static_cast<long long>(x)); }
SYSTOLE_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
SYSTOLE_DEVICE unsigned __umulhi(unsigned a, unsigned b) { return __nvvm_mulhi_ui(a, b); }
SYSTOLE_DEVICE int __mulhi(int a, int b) { return __nvvm_mulhi_i(a, b); }

SYSTOLE_DEVICE unsigned __byte_perm(unsigned a, unsigned b, unsigned selector) {
  return __nvvm_prmt(a, b, selector & 0x7777U);
}

SYSTOLE_DEVICE int __dp4a(int a, int b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

SYSTOLE_DEVICE float __fadd_rn(float a, float b) { return __nvvm_add_rn_f(a, b); }
SYSTOLE_DEVICE float __fmul_rn(float a, float b) { return __nvvm_mul_rn_f(a, b); }
SYSTOLE_DEVICE float __fmaf_rn(float a, float b, float c) { return __nvvm_fma_rn_f(a, b, c); }
SYSTOLE_DEVICE float __frcp_rn(float x) { return __nvvm_rcp_rn_f(x); }
SYSTOLE_DEVICE float __saturatef(float x) { return __nvvm_saturate_f(x); }

// The special-function unit's approximations.
SYSTOLE_DEVICE float exp2f(float x) { return __nvvm_ex2_approx_f(x); }
SYSTOLE_DEVICE float __expf(float x) { return exp2f(x * float(M_LOG2E)); }
SYSTOLE_DEVICE float __log2f(float x) { return __nvvm_lg2_approx_f(x); }
SYSTOLE_DEVICE float __logf(float x) { return __log2f(x) * float(M_LN2); }
SYSTOLE_DEVICE float __powf(float x, float y) { return exp2f(y * __log2f(x)); }
SYSTOLE_DEVICE float __sinf(float x) { return __nvvm_sin_approx_f(x); }
SYSTOLE_DEVICE float __cosf(float x) { return __nvvm_cos_approx_f(x); }
SYSTOLE_DEVICE float __fdividef(float a, float b) { return __nvvm_div_approx_f(a, b); }

namespace systole::gpu {

/// One instruction each, as they flush subnormal numbers to zero.
SYSTOLE_DEVICE float fast_exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
SYSTOLE_DEVICE float fast_reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }

}  // namespace systole::gpu

#include "elementary.cuh"
