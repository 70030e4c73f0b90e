#pragma once

// Every float type to and from f32, on any GPU. Nothing here branches on a value, so it runs without values too.
#include "../cuda/cuda.cuh"

namespace systole::gpu {

/// An 8-bit float. Only Ada and Hopper convert these in hardware, and they saturate where we must overflow.
template <class T>
struct Float8 {
  static constexpr unsigned kFractionBits = kSame<T, e4m3> ? 3 : 2;
  static constexpr unsigned kBias = kSame<T, e4m3> ? 7 : 15;
  static constexpr unsigned kOverflow = kSame<T, e4m3> ? 0x7F : 0x7C;
  static constexpr unsigned kNan = kSame<T, e4m3> ? 0x7F : 0x7E;
  static constexpr unsigned kDropped = 23 - kFractionBits;
};

template <class T>
SYSTOLE_DEVICE float to_float(T element) {
  if constexpr (kSame<T, e5m2>) {
    return bit_cast<f16>(static_cast<unsigned short>(static_cast<unsigned>(element) << 8));
  } else if constexpr (kSame<T, e4m3>) {
    // In an f16's low exponent bits, it is 2^8 too small.
    const unsigned code = static_cast<unsigned>(element) & 0x7F;
    const unsigned half = (static_cast<unsigned>(element) & 0x80) << 8 | choose(code == 0x7F, 0x7E00, code << 7);
    return static_cast<float>(bit_cast<f16>(static_cast<unsigned short>(half))) * 256;
  } else {
    return element;
  }
}

/// To nearest, ties to even.
template <class T>
SYSTOLE_DEVICE T from_float(float value) {
  if constexpr (sizeof(T) == 1) {
    using Format = Float8<T>;
    constexpr unsigned kLeastNormal = (128 - Format::kBias) << 23;
    // Its last place is the least subnormal, so adding it rounds a subnormal.
    constexpr unsigned kRounder = kLeastNormal + (Format::kDropped << 23);
    const unsigned bits = bit_cast<unsigned>(value) & 0x7FFFFFFF;
    const unsigned subnormal = bit_cast<unsigned>(fabsf(value) + bit_cast<float>(kRounder)) - kRounder;
    const unsigned rounded = bits + (1U << (Format::kDropped - 1)) - 1 + (bits >> Format::kDropped & 1);
    const unsigned normal = (rounded - ((127 - Format::kBias) << 23)) >> Format::kDropped;
    const unsigned code = choose(bits < kLeastNormal, subnormal, min(normal, Format::kOverflow));
    return static_cast<T>(choose(bits > 0x7F800000, Format::kNan, code | (bit_cast<unsigned>(value) >> 24 & 0x80)));
  } else {
    return static_cast<T>(value);
  }
}

/// The elements that one instruction moves: one, or 16 bytes of them.
template <class T, int Count>
struct alignas(sizeof(T) * Count) Pack {
  static constexpr bool kOfPairs = sizeof(T) == 2 && Count > 1;
  using Pairs = Pack<unsigned, (Count + 1) / 2>;

  T at[Count];

  SYSTOLE_DEVICE void widen(float* values) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if constexpr (kOfPairs) {
        const float2 pair = unpack<T>(bit_cast<Pairs>(*this).at[i / 2]);
        values[i] = i % 2 == 0 ? pair.x : pair.y;
      } else {
        values[i] = to_float(at[i]);
      }
    }
  }

  static SYSTOLE_DEVICE Pack narrowed(const float* values) {
    if constexpr (kOfPairs) {
      Pairs pairs;
#pragma unroll
      for (int i = 0; i < Count; i += 2) {
        pairs.at[i / 2] = pack<T>(values[i], values[i + 1]);
      }
      return bit_cast<Pack>(pairs);
    } else {
      Pack result;
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        result.at[i] = from_float<T>(values[i]);
      }
      return result;
    }
  }

  /// As words, or the compiler would move some types piece by piece.
  static SYSTOLE_DEVICE Pack load(const Pack* from) {
    if constexpr (Count > 1) {
      return bit_cast<Pack>(*reinterpret_cast<const Words*>(from));
    } else {
      return *from;
    }
  }

  SYSTOLE_DEVICE void store(Pack* to) const {
    if constexpr (Count > 1) {
      *reinterpret_cast<Words*>(to) = bit_cast<Words>(*this);
    } else {
      *to = *this;
    }
  }

 private:
  using Words = unsigned __attribute__((ext_vector_type(4)));
};

template <class T>
inline constexpr int kPackElements = 16 / sizeof(T);

/// Applies a macro to each float type's name in reports, and its name here.
#define SYSTOLE_FLOAT_TYPES(EACH) EACH(f32, float) EACH(bf16, bf16) EACH(f16, f16) EACH(f8e4m3, e4m3) EACH(f8e5m2, e5m2)

}  // namespace systole::gpu
