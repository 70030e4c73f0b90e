#pragma once

#include <cstddef>
#include <span>
#include <systole/numerics/data_type.hpp>

namespace systole {

// `sum_type` is f32 or i32, and buffers need no alignment. Other types, and unequal numbers of elements, throw
// std::invalid_argument.

/// sums += addend, element by element. i32 wraps.
void add_sums(DataType sum_type, std::span<const std::byte> addend, std::span<std::byte> sums);

/// f32 sums leave as any float type; i32 sums as i32, i8 or any float type.
constexpr bool can_store_sums(DataType sum_type, DataType out) {
  if (sum_type == DataType::kI32) {
    return out == DataType::kI32 || out == DataType::kI8 || hal::is_float(out);
  }
  return sum_type == DataType::kF32 && hal::is_float(out);
}

/// The way out of the accumulator: one rounding, i8 saturates, and NaNs become canonical even in f32.
/// From f32 to f32, the two may be one buffer.
void store_sums(DataType sum_type, std::span<const std::byte> sums, DataType out, std::span<std::byte> destination);

}  // namespace systole
