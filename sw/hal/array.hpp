#pragma once

#include <systole/hal/mxu_registers.hpp>

namespace systole::hal {

/// Row-major matrices in device memory, one after another. A launch file's buffer arrives with its last axis as the
/// columns, the one before as the rows, and all others as the planes.
struct Array {
  Address address = 0;
  uint64_t rows = 0;
  uint64_t cols = 0;
  DataType type = DataType::kF32;
  uint64_t planes = 1;

  constexpr uint64_t stride() const { return cols * size_of(type); }
  constexpr uint64_t bytes() const { return planes * rows * stride(); }
  constexpr Matrix plane(uint64_t index = 0) const { return {address + index * rows * stride(), stride()}; }
};

}  // namespace systole::hal
