#pragma once

#include <systole/hal/queue_registers.hpp>

namespace systole::hal {

/// What the `print` and `abort` registers point at, in data memory. The host does the formatting, so a message costs
/// firmware a few stores.
struct PrintRecord {
  enum class Kind : uint8_t { kEnd, kI32, kU32, kI64, kU64, kF32, kF64, kPointer };

  static constexpr unsigned kMostValues = 16;
  static constexpr unsigned kKindBits = 4;

  Address format = 0;
  Site site{};
  uint64_t kinds = 0;  ///< Of the values that follow the record, a word each, with the first in the lowest bits.
};

}  // namespace systole::hal
