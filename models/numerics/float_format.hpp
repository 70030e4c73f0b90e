#pragma once

#include <bit>
#include <cstdint>
#include <systole/numerics/data_type.hpp>

namespace systole {

/// The layout of a float type. Codes are given without their sign.
struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  std::uint32_t overflow;  ///< The code after the largest finite one: Inf, or NaN in a type without Inf.
  std::uint32_t nan;       ///< The canonical one.

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr std::uint32_t sign() const { return 1U << (exponent_bits + fraction_bits); }

  /// The least subnormal.
  constexpr double smallest() const {
    return std::bit_cast<double>(static_cast<std::uint64_t>(1024 - bias() - fraction_bits) << 52U);
  }
};

/// `type` is a float type.
constexpr FloatFormat format_of(DataType type) {
  switch (type) {
    case DataType::kBf16:
      return {8, 7, 0x7f80, 0x7fc0};
    case DataType::kF16:
      return {5, 10, 0x7c00, 0x7e00};
    case DataType::kF8E4M3:
      return {4, 3, 0x7f, 0x7f};
    case DataType::kF8E5M2:
      return {5, 2, 0x7c, 0x7e};
    default:
      return {8, 23, 0x7f800000, 0x7fc00000};
  }
}

}  // namespace systole
