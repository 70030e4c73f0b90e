#pragma once

#include <cstdint>
#include <systole/numerics/data_type.hpp>

namespace systole {

/// Whether the PEs can multiply this type: the float types and i8.
constexpr bool is_operand_type(DataType type) { return hal::is_float(type) || type == DataType::kI8; }

/// A PE multiplies bf16 or i8, so wider operands are split into bf16 terms and take one pass for each pair that
/// matters. Run the passes in rising order: the small terms come first.
constexpr unsigned passes_of(DataType type) {
  switch (type) {
    case DataType::kF32:
      return 6;
    case DataType::kF16:
      return 4;
    default:
      return 1;
  }
}

/// Bounds the relative error that the dropped pairs of terms leave in one product, before any sum is rounded.
constexpr double product_error(DataType type) { return type == DataType::kF32 ? 0x1p-23 : 0.0; }

/// A part of an operand.
enum class Term : std::uint8_t {
  kWhole,       ///< Not split.
  kHigh,        ///< The nearest bf16 that neither overflows nor vanishes.
  kFiniteHigh,  ///< The same, but 0 for Inf and NaN, as are the terms below.
  kMiddle,      ///< The bf16 nearest to what the high term leaves.
  kLow,         ///< The bf16 nearest to what both leave.
};

struct TermPair {
  Term a;
  Term b;
};

/// What a pass multiplies. `pass` is below passes_of(type).
TermPair terms_of(DataType type, unsigned pass);

}  // namespace systole
