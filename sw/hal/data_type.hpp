#pragma once

#include <stdint.h>

namespace systole::hal {

/// Element types, as commands encode them.
enum class DataType : uint8_t { kF32, kBf16, kF16, kF8E4M3, kF8E5M2, kI8, kU8, kI32, kU32, kI64, kU64, kBool };

inline constexpr unsigned kDataTypes = 12;

/// Bytes in one element.
constexpr uint64_t size_of(DataType type) {
  switch (type) {
    case DataType::kI64:
    case DataType::kU64:
      return 8;
    case DataType::kF32:
    case DataType::kI32:
    case DataType::kU32:
      return 4;
    case DataType::kBf16:
    case DataType::kF16:
      return 2;
    default:
      return 1;
  }
}

constexpr bool is_float(DataType type) { return type <= DataType::kF8E5M2; }

/// The type in which a matrix unit sums products of `type`.
constexpr DataType sum_type(DataType type) { return is_float(type) ? DataType::kF32 : DataType::kI32; }

}  // namespace systole::hal
