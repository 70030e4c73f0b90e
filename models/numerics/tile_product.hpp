#pragma once

#include <cstddef>
#include <systole/numerics/aligned_vector.hpp>
#include <systole/numerics/data_type.hpp>

namespace systole {

/// One pass of sums[m, n] += a[m, k] * b[k, n], over dense row-major buffers of any alignment.
struct TileProduct {
  std::size_t m = 0;
  std::size_t n = 0;
  std::size_t k = 0;
  DataType type = DataType::kBf16;
  unsigned pass = 0;
  bool b_transposed = false;  ///< b is stored as [n, k].
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;
  std::byte* sums = nullptr;  ///< f32, or i32 for i8 operands.
};

/// For each element: starts from +0, fuses in the products for k = 0, 1, 2... and adds the total to `sums`. The bits
/// are the same on every host. `scratch` grows as needed; keep it between calls.
void multiply_add(const TileProduct& product, AlignedVector<float>& scratch);

}  // namespace systole
