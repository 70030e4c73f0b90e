#pragma once

// Qualifiers, built-in variables, vector types, printf and assert.
#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#if __has_attribute(grid_constant)
#define __grid_constant__ __attribute__((grid_constant))
#else
// Before clang 20, only SYSTOLE_TENSOR_MAP gives the address of such a parameter.
#define __grid_constant__ __attribute__((unused))
#endif

#define SYSTOLE_DEVICE __device__ __forceinline__

#define SYSTOLE_VECTORS(name, T)                                                \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 8 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##1 make_##name##1(T x) { return {x}; }                         \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SYSTOLE_VECTORS(char, signed char)
SYSTOLE_VECTORS(uchar, unsigned char)
SYSTOLE_VECTORS(short, short)
SYSTOLE_VECTORS(ushort, unsigned short)
SYSTOLE_VECTORS(int, int)
SYSTOLE_VECTORS(uint, unsigned)
SYSTOLE_VECTORS(long, long)
SYSTOLE_VECTORS(ulong, unsigned long)
SYSTOLE_VECTORS(longlong, long long)
SYSTOLE_VECTORS(ulonglong, unsigned long long)
SYSTOLE_VECTORS(float, float)
SYSTOLE_VECTORS(double, double)
#undef SYSTOLE_VECTORS

using uint = unsigned;

struct dim3 {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}

  unsigned x, y, z;
};

// threadIdx, blockIdx, blockDim, gridDim and warpSize come with clang, which leaves their conversions to us.
#include <__clang_cuda_builtin_vars.h>

#define SYSTOLE_CONVERSIONS(name)                                                          \
  __device__ inline __cuda_builtin_##name##_t::operator dim3() const { return {x, y, z}; } \
  __device__ inline __cuda_builtin_##name##_t::operator uint3() const { return {x, y, z}; }
SYSTOLE_CONVERSIONS(threadIdx)
SYSTOLE_CONVERSIONS(blockIdx)
SYSTOLE_CONVERSIONS(blockDim)
SYSTOLE_CONVERSIONS(gridDim)
#undef SYSTOLE_CONVERSIONS

namespace std {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t;
using ::size_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;
}  // namespace std

extern "C" {
__device__ int printf(const char* format, ...) __attribute__((format(printf, 1, 2)));
__device__ void __assertfail(const char* what, const char* file, unsigned line, const char* function,
                             size_t character_size) __attribute__((noreturn));
}

#ifdef NDEBUG
#define assert(...) static_cast<void>(0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? static_cast<void>(0) : __assertfail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__, 1))
#endif

SYSTOLE_DEVICE void* memcpy(void* to, const void* from, size_t size) { return __builtin_memcpy(to, from, size); }
SYSTOLE_DEVICE void* memset(void* to, int byte, size_t size) { return __builtin_memset(to, byte, size); }
SYSTOLE_DEVICE void __trap() { __builtin_trap(); }
SYSTOLE_DEVICE void __nanosleep(unsigned time) { asm volatile("nanosleep.u32 %0;" ::"r"(time)); }

SYSTOLE_DEVICE long long clock64() {
  long long cycles;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycles)::"memory");
  return cycles;
}

SYSTOLE_DEVICE unsigned clock() {
  unsigned cycles;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles)::"memory");
  return cycles;
}

SYSTOLE_DEVICE size_t __cvta_generic_to_shared(const void* pointer) {
  return reinterpret_cast<size_t>((const __attribute__((address_space(3))) void*)pointer);
}

/// A load through the read-only path.
template <class T>
SYSTOLE_DEVICE T __ldg(const T* from) {
  if constexpr (alignof(T) == 16 && sizeof(T) == 16) {
    using Words = int __attribute__((ext_vector_type(4)));
    return __builtin_bit_cast(T, __nvvm_ldg_i4(reinterpret_cast<const Words*>(from)));
  } else if constexpr (sizeof(T) == 8) {
    return __builtin_bit_cast(T, __nvvm_ldg_ll(reinterpret_cast<const long long*>(from)));
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_bit_cast(T, __nvvm_ldg_i(reinterpret_cast<const int*>(from)));
  } else if constexpr (sizeof(T) == 2) {
    return __builtin_bit_cast(T, __nvvm_ldg_s(reinterpret_cast<const short*>(from)));
  } else {
    return __builtin_bit_cast(T, __nvvm_ldg_c(reinterpret_cast<const char*>(from)));
  }
}

namespace systole::gpu {

/// A byte's place in the block's shared memory, as PTX takes it.
using SharedAddress = unsigned;

SYSTOLE_DEVICE SharedAddress shared_address(const void* pointer) {
  return static_cast<SharedAddress>(__cvta_generic_to_shared(pointer));
}

template <class T>
SYSTOLE_DEVICE T* shared_pointer(SharedAddress address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return (T*)reinterpret_cast<__attribute__((address_space(3))) T*>(static_cast<size_t>(address));
}

template <class A, class B>
inline constexpr bool kSame = __is_same(A, B);

template <class To, class From>
constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

/// Never becomes a branch, which a timing-only run could not follow on a tensor's values.
SYSTOLE_DEVICE unsigned choose(bool first, unsigned a, unsigned b) {
  unsigned chosen;
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; selp.b32 %0, %2, %3, p; }"
      : "=r"(chosen)
      : "r"(unsigned{first}), "r"(a), "r"(b));
  return chosen;
}

template <class T>
constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace systole::gpu
