#pragma once

#include "../cuda/synchronize.cuh"
#include "product.cuh"

// Comes after a product that left sums: adds those of the parts of k, in order, and converts them to c's type.
namespace systole::gpu::matmul {

/// Rounds to nearest even. Too large a value becomes `Overflow`: infinity, or NaN where the type has none.
template <int Fraction, unsigned Overflow, unsigned Nan>
SYSTOLE_DEVICE unsigned to_fp8(float value) {
  constexpr int kDropped = 23 - Fraction;
  constexpr int kBias = (1 << (6 - Fraction)) - 1;
  constexpr unsigned kLeastNormal = (128 - kBias) << 23;
  // Adding a power of two whose last place is the least subnormal makes the adder do the rounding.
  constexpr unsigned kAligner = kLeastNormal + (kDropped << 23);
  const unsigned size = __float_as_uint(value) & 0x7FFFFFFFU;
  const unsigned subnormal = __float_as_uint(__fadd_rn(fabsf(value), __uint_as_float(kAligner))) - kAligner;
  const unsigned normal =
      (size - ((127 - kBias) << 23) + (1 << (kDropped - 1)) - 1 + (size >> kDropped & 1)) >> kDropped;
  const unsigned code = choose(size < kLeastNormal, subnormal, min(normal, Overflow));
  return choose(size > 0x7F800000U, Nan, code) | (__float_as_uint(value) >> 24 & 0x80);
}

/// Stores the first `count` elements, at once if c's rows are aligned.
template <class T>
SYSTOLE_DEVICE void store(char* c, size_t index, Four<T> four, int count, bool aligned) {
  T* to = reinterpret_cast<T*>(c) + index;
  if (aligned) {
    *reinterpret_cast<Four<T>*>(to) = four;
    return;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (i < count) {
      to[i] = four[i];
    }
  }
}

template <class S>
SYSTOLE_DEVICE void finish(const Four<S>* sums, char* c, unsigned m, unsigned n, unsigned fours_in_row, int parts,
                           DataType type) {
  // A block takes a run of one row, or as many short rows as fit.
  const unsigned blocks_in_row = ceil_div(fours_in_row, blockDim.x);
  const unsigned row = blockIdx.x / blocks_in_row * blockDim.y + threadIdx.y;
  const unsigned column = (blockIdx.x % blocks_in_row * blockDim.x + threadIdx.x) * 4;
#if __CUDA_ARCH__ >= 900
  wait_for_previous_kernel();
#endif
  if (row >= m || column >= n) {
    return;
  }
  const Four<S>* from = sums + size_t{row} * fours_in_row + column / 4;
  Four<S> sum = {};
#pragma unroll 4
  for (int part = 0; part < parts; ++part) {
    sum += from[size_t{m} * fours_in_row * part];
  }
  const auto put = [&]<class T>(Four<T> four) {
    store<T>(c, size_t{row} * n + column, four, int(n - column), n % 4 == 0);
  };
  const auto put_bytes = [&](auto convert) {
    put.template operator()<uint8_t>(__builtin_convertvector(
        (Four<unsigned>{convert(sum.x), convert(sum.y), convert(sum.z), convert(sum.w)}), Four<uint8_t>));
  };
  const auto real = __builtin_convertvector(sum, Four<float>);
  if (type == DataType::kBf16 || type == DataType::kF16) {
    const uint2 pairs = type == DataType::kBf16 ? uint2{pack<bf16>(real.x, real.y), pack<bf16>(real.z, real.w)}
                                                : uint2{pack<f16>(real.x, real.y), pack<f16>(real.z, real.w)};
    put.template operator()<uint16_t>(bit_cast<Four<uint16_t>>(pairs));
  } else if (type == DataType::kF32) {
    put.template operator()<float>(real);
  } else if (type == DataType::kF8E4M3) {
    put_bytes([](S one) { return to_fp8<3, 0x7F, 0x7F>(static_cast<float>(one)); });
  } else if (type == DataType::kF8E5M2) {
    put_bytes([](S one) { return to_fp8<2, 0x7C, 0x7E>(static_cast<float>(one)); });
  } else if constexpr (kSame<S, int>) {
    if (type == DataType::kI8) {
      put_bytes([](int one) { return static_cast<unsigned>(max(min(one, 127), -128)); });
    } else {
      put.template operator()<int>(sum);
    }
  }
}

#define SYSTOLE_FINISH(S)                                                                                            \
  extern "C" __global__ void __launch_bounds__(kHelperThreads, 6)                                                    \
      finish_##S(const Four<S>* sums, char* c, unsigned m, unsigned n, unsigned fours_in_row, int parts, int type) { \
    finish<S>(sums, c, m, n, fours_in_row, parts, static_cast<DataType>(type));                                      \
  }
SYSTOLE_FINISH(float)
SYSTOLE_FINISH(int)

}  // namespace systole::gpu::matmul
