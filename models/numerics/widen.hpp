#pragma once

#include <cstddef>
#include <systole/numerics/passes.hpp>

namespace systole {

/// One term of a row-major matrix of an operand type.
struct Operand {
  DataType type = DataType::kBf16;
  Term term = Term::kWhole;
  const std::byte* data = nullptr;
  std::size_t stride = 0;  ///< Elements from one row to the next.
};

struct MatrixBlock {
  std::size_t row = 0;
  std::size_t col = 0;
  std::size_t rows = 0;
  std::size_t cols = 0;
};

/// Writes a block of the operand as f32, exactly, with rows `stride` elements apart.
void widen(const Operand& operand, const MatrixBlock& block, float* destination, std::size_t stride);

}  // namespace systole
