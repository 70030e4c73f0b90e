#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <systole/common/units.hpp>
#include <systole/numerics/data_type.hpp>
#include <vector>

namespace systole {

/// Sizes, outermost first. A scalar has none.
using Shape = std::vector<std::uint64_t>;

/// Both throw InputError if the answer does not fit in 63 bits.
std::uint64_t element_count(const Shape& shape);
Bytes dense_size(DataType type, const Shape& shape);

/// Like "[100, 88]".
std::string to_text(const Shape& shape);

/// Empty, with `size` reserved.
std::vector<std::byte> room_for_bytes(Bytes size);

/// An array on the host.
struct Tensor {
  DataType type = DataType::kF32;
  Shape shape;
  std::vector<std::byte> bytes;  ///< Dense, row-major, little-endian.

  static Tensor zeros(DataType type, const Shape& shape);

  bool operator==(const Tensor&) const = default;
};

}  // namespace systole
