#pragma once

#include <cstdint>
#include <systole/host/tensor.hpp>
#include <vector>

namespace systole::compiler {

/// A place in a flat run of elements for each index of a shape: offset + Σ steps[d] · index[d]. A step may be 0 or
/// negative.
struct Strides {
  std::int64_t offset = 0;
  std::vector<std::int64_t> steps{};

  /// Row-major.
  static Strides dense(const Shape& shape);

  /// Whether it visits 0, 1, 2 and so on.
  bool is_dense(const Shape& shape) const;

  bool operator==(const Strides&) const = default;
};

}  // namespace systole::compiler
