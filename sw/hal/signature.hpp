#pragma once

#include <systole/hal/data_type.hpp>

namespace systole::hal {

/// One parameter of a kernel. The image lists them at the symbol `systole_signature`, so that a loader can check the
/// arguments. No byte is 0, which ends the list.
struct Parameter {
  enum class Kind : uint8_t { kEnd, kNumber, kPointer, kArray };

  static constexpr uint8_t kAnyType = 0xff;

  Kind kind = Kind::kEnd;
  uint8_t type = 0;  ///< One more than the DataType of a number, or of what a pointer points at.

  static constexpr Parameter of(Kind kind, DataType type) {
    return {kind, static_cast<uint8_t>(static_cast<uint8_t>(type) + 1)};
  }
  constexpr DataType data_type() const { return static_cast<DataType>(type - 1); }
};

}  // namespace systole::hal
