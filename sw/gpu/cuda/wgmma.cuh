#pragma once

// Hopper's asynchronous products, which four consecutive warps issue together.
#include "mma.cuh"

namespace systole::gpu {

/// Which index of an operand runs along its rows in shared memory. Only 16-bit types may have M or N there.
enum class Major : int { kK = 0, kMN = 1 };

/// Says where an operand lies in shared memory.
struct MatrixDescriptor {
  unsigned low;
  unsigned high;

  /// The same layout, a multiple of 16 bytes further on.
  SYSTOLE_DEVICE MatrixDescriptor operator+(unsigned bytes) const { return {low + bytes / 16, high}; }
};

/// `Swizzle` is 0, 32, 64 or 128 bytes, and a swizzled tile starts on a multiple of 8 such rows. `stride` leads from 8
/// rows to the next 8. `leading` leads from one swizzle's width of M or N to the next; a swizzled K-major tile has
/// none.
template <int Swizzle = 128>
SYSTOLE_DEVICE MatrixDescriptor matrix_descriptor(SharedAddress start, unsigned leading = 16,
                                                  unsigned stride = 8 * Swizzle) {
  static_assert(Swizzle == 0 || Swizzle == 32 || Swizzle == 64 || Swizzle == 128);
  constexpr unsigned kMode = Swizzle == 128 ? 1 : (Swizzle == 64 ? 2 : (Swizzle == 32 ? 3 : 0));
  return {(start & 0x3FFFFU) / 16 | (leading / 16) << 16, stride / 16 | kMode << 30};
}

/// Comes before the first wgmma, and between any other use of a wgmma's registers and the next wgmma.
SYSTOLE_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

SYSTOLE_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until at most the newest `Pending` groups are unfinished.
template <int Pending>
SYSTOLE_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Keeps the compiler from moving a use of these registers across this point. It goes after wgmma_wait for the sums
/// that are then read, and before wgmma_fence for registers that were written. It makes no instruction.
template <class T, int Count>
SYSTOLE_DEVICE void pin_registers(T (&registers)[Count]) {
#pragma unroll
  for (T& one : registers) {
    if constexpr (kSame<T, float>) {
      asm volatile("" : "+f"(one));
    } else if constexpr (__is_array(T)) {
      pin_registers(one);
    } else {
      asm volatile("" : "+r"(one));
    }
  }
}

// An asm statement is made of literals, so only the preprocessor can list N / 2 sums.
#define SYSTOLE_SUMS_8(F, N) F(0) N(1) N(2) N(3)
#define SYSTOLE_SUMS_16(F, N) SYSTOLE_SUMS_8(F, N) N(4) N(5) N(6) N(7)
#define SYSTOLE_SUMS_24(F, N) SYSTOLE_SUMS_16(F, N) N(8) N(9) N(10) N(11)
#define SYSTOLE_SUMS_32(F, N) SYSTOLE_SUMS_24(F, N) N(12) N(13) N(14) N(15)
#define SYSTOLE_SUMS_40(F, N) SYSTOLE_SUMS_32(F, N) N(16) N(17) N(18) N(19)
#define SYSTOLE_SUMS_48(F, N) SYSTOLE_SUMS_40(F, N) N(20) N(21) N(22) N(23)
#define SYSTOLE_SUMS_56(F, N) SYSTOLE_SUMS_48(F, N) N(24) N(25) N(26) N(27)
#define SYSTOLE_SUMS_64(F, N) SYSTOLE_SUMS_56(F, N) N(28) N(29) N(30) N(31)
#define SYSTOLE_SUMS_72(F, N) SYSTOLE_SUMS_64(F, N) N(32) N(33) N(34) N(35)
#define SYSTOLE_SUMS_80(F, N) SYSTOLE_SUMS_72(F, N) N(36) N(37) N(38) N(39)
#define SYSTOLE_SUMS_88(F, N) SYSTOLE_SUMS_80(F, N) N(40) N(41) N(42) N(43)
#define SYSTOLE_SUMS_96(F, N) SYSTOLE_SUMS_88(F, N) N(44) N(45) N(46) N(47)
#define SYSTOLE_SUMS_104(F, N) SYSTOLE_SUMS_96(F, N) N(48) N(49) N(50) N(51)
#define SYSTOLE_SUMS_112(F, N) SYSTOLE_SUMS_104(F, N) N(52) N(53) N(54) N(55)
#define SYSTOLE_SUMS_120(F, N) SYSTOLE_SUMS_112(F, N) N(56) N(57) N(58) N(59)
#define SYSTOLE_SUMS_128(F, N) SYSTOLE_SUMS_120(F, N) N(60) N(61) N(62) N(63)
#define SYSTOLE_SUMS_136(F, N) SYSTOLE_SUMS_128(F, N) N(64) N(65) N(66) N(67)
#define SYSTOLE_SUMS_144(F, N) SYSTOLE_SUMS_136(F, N) N(68) N(69) N(70) N(71)
#define SYSTOLE_SUMS_152(F, N) SYSTOLE_SUMS_144(F, N) N(72) N(73) N(74) N(75)
#define SYSTOLE_SUMS_160(F, N) SYSTOLE_SUMS_152(F, N) N(76) N(77) N(78) N(79)
#define SYSTOLE_SUMS_168(F, N) SYSTOLE_SUMS_160(F, N) N(80) N(81) N(82) N(83)
#define SYSTOLE_SUMS_176(F, N) SYSTOLE_SUMS_168(F, N) N(84) N(85) N(86) N(87)
#define SYSTOLE_SUMS_184(F, N) SYSTOLE_SUMS_176(F, N) N(88) N(89) N(90) N(91)
#define SYSTOLE_SUMS_192(F, N) SYSTOLE_SUMS_184(F, N) N(92) N(93) N(94) N(95)
#define SYSTOLE_SUMS_200(F, N) SYSTOLE_SUMS_192(F, N) N(96) N(97) N(98) N(99)
#define SYSTOLE_SUMS_208(F, N) SYSTOLE_SUMS_200(F, N) N(100) N(101) N(102) N(103)
#define SYSTOLE_SUMS_216(F, N) SYSTOLE_SUMS_208(F, N) N(104) N(105) N(106) N(107)
#define SYSTOLE_SUMS_224(F, N) SYSTOLE_SUMS_216(F, N) N(108) N(109) N(110) N(111)
#define SYSTOLE_SUMS_232(F, N) SYSTOLE_SUMS_224(F, N) N(112) N(113) N(114) N(115)
#define SYSTOLE_SUMS_240(F, N) SYSTOLE_SUMS_232(F, N) N(116) N(117) N(118) N(119)
#define SYSTOLE_SUMS_248(F, N) SYSTOLE_SUMS_240(F, N) N(120) N(121) N(122) N(123)
#define SYSTOLE_SUMS_256(F, N) SYSTOLE_SUMS_248(F, N) N(124) N(125) N(126) N(127)
#define SYSTOLE_FIRST_NAME(i) "%" #i
#define SYSTOLE_NEXT_NAME(i) ", %" #i
#define SYSTOLE_FIRST_f32(i) "+f"(d[i])
#define SYSTOLE_NEXT_f32(i) , "+f"(d[i])
#define SYSTOLE_FIRST_s32(i) "+r"(d[i])
#define SYSTOLE_NEXT_s32(i) , "+r"(d[i])

// clang-format off
#define SYSTOLE_WGMMA(n, k, sum, type, tail, setup, a_text, ...)                                               \
  asm volatile("{ .reg .pred add; .reg .b64 a, b; setp.ne.b32 add, %[add], 0; " setup                          \
               "mov.b64 b, {%[b0], %[b1]}; "                                                                   \
               "wgmma.mma_async.sync.aligned.m64n" #n "k" #k "." #sum "." #type "." #type " {"                 \
               SYSTOLE_SUMS_##n(SYSTOLE_FIRST_NAME, SYSTOLE_NEXT_NAME) "}, " a_text ", b, add" tail "; }"      \
               : SYSTOLE_SUMS_##n(SYSTOLE_FIRST_##sum, SYSTOLE_NEXT_##sum)                                     \
               : __VA_ARGS__, [b0] "r"(b.low), [b1] "r"(b.high), [add] "r"(add), [ta] "n"(A), [tb] "n"(B))

#define SYSTOLE_WGMMA_TYPES(n, majors, ...)                                                                    \
  if constexpr (kSame<T, bf16>) { SYSTOLE_WGMMA(n, 16, f32, bf16, ", 1, 1" majors, __VA_ARGS__); }             \
  if constexpr (kSame<T, f16>) { SYSTOLE_WGMMA(n, 16, f32, f16, ", 1, 1" majors, __VA_ARGS__); }               \
  if constexpr (kSame<T, tf32>) { SYSTOLE_WGMMA(n, 8, f32, tf32, ", 1, 1", __VA_ARGS__); }                     \
  if constexpr (kSame<T, e4m3>) { SYSTOLE_WGMMA(n, 32, f32, e4m3, ", 1, 1", __VA_ARGS__); }                    \
  if constexpr (kSame<T, e5m2>) { SYSTOLE_WGMMA(n, 32, f32, e5m2, ", 1, 1", __VA_ARGS__); }                    \
  if constexpr (kSame<T, int8_t>) { SYSTOLE_WGMMA(n, 32, s32, s8, "", __VA_ARGS__); }

template <int N>
struct WgmmaOf;

#define SYSTOLE_WGMMA_OF(n)                                                                                    \
  template <>                                                                                                  \
  struct WgmmaOf<n> {                                                                                          \
    template <class T, int A, int B>                                                                           \
    static SYSTOLE_DEVICE void issue(Sum<T>* d, MatrixDescriptor a, MatrixDescriptor b, int add) {             \
      SYSTOLE_WGMMA_TYPES(n, ", %[ta], %[tb]", "mov.b64 a, {%[a0], %[a1]}; ", "a",                             \
                          [a0] "r"(a.low), [a1] "r"(a.high))                                                   \
    }                                                                                                          \
    template <class T, int A, int B>                                                                           \
    static SYSTOLE_DEVICE void issue(Sum<T>* d, const unsigned (&a)[4], MatrixDescriptor b, int add) {         \
      SYSTOLE_WGMMA_TYPES(n, ", %[tb]", "", "{%[a0], %[a1], %[a2], %[a3]}",                                    \
                          [a0] "r"(a[0]), [a1] "r"(a[1]), [a2] "r"(a[2]), [a3] "r"(a[3]))                      \
    }                                                                                                          \
  };
SYSTOLE_WGMMA_OF(8) SYSTOLE_WGMMA_OF(16) SYSTOLE_WGMMA_OF(24) SYSTOLE_WGMMA_OF(32)
SYSTOLE_WGMMA_OF(40) SYSTOLE_WGMMA_OF(48) SYSTOLE_WGMMA_OF(56) SYSTOLE_WGMMA_OF(64)
SYSTOLE_WGMMA_OF(72) SYSTOLE_WGMMA_OF(80) SYSTOLE_WGMMA_OF(88) SYSTOLE_WGMMA_OF(96)
SYSTOLE_WGMMA_OF(104) SYSTOLE_WGMMA_OF(112) SYSTOLE_WGMMA_OF(120) SYSTOLE_WGMMA_OF(128)
SYSTOLE_WGMMA_OF(136) SYSTOLE_WGMMA_OF(144) SYSTOLE_WGMMA_OF(152) SYSTOLE_WGMMA_OF(160)
SYSTOLE_WGMMA_OF(168) SYSTOLE_WGMMA_OF(176) SYSTOLE_WGMMA_OF(184) SYSTOLE_WGMMA_OF(192)
SYSTOLE_WGMMA_OF(200) SYSTOLE_WGMMA_OF(208) SYSTOLE_WGMMA_OF(216) SYSTOLE_WGMMA_OF(224)
SYSTOLE_WGMMA_OF(232) SYSTOLE_WGMMA_OF(240) SYSTOLE_WGMMA_OF(248) SYSTOLE_WGMMA_OF(256)
    // clang-format on

    /// d[64 x N] = a[64 x K] * b[K x N], plus d if `add`. K elements of T take 32 bytes, and N is twice the number of
    /// sums: a multiple of 8 up to 256. `a` is a MatrixDescriptor, or four registers laid out as for mma().
    template <class T, Major B = Major::kK, Major A = Major::kK, class Left, int Sums>
    SYSTOLE_DEVICE void wgmma(Sum<T> (&d)[Sums], const Left& a, MatrixDescriptor b, bool add = true) {
  constexpr bool kHalves = kSame<T, bf16> || kSame<T, f16>;
  static_assert(kHalves || kSame<T, tf32> || kSame<T, e4m3> || kSame<T, e5m2> || kSame<T, int8_t>,
                "wgmma takes bf16, f16, tf32, e4m3, e5m2 or int8_t");
  static_assert(kHalves || (A == Major::kK && B == Major::kK), "only 16-bit operands may be M- or N-major");
  static_assert(A == Major::kK || kSame<Left, MatrixDescriptor>, "an operand in registers cannot be transposed");
  WgmmaOf<2 * Sums>::template issue<T, static_cast<int>(A), static_cast<int>(B)>(d, a, b, add ? 1 : 0);
}

}  // namespace systole::gpu
