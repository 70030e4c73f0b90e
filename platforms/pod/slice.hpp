#pragma once

#include <cstdint>
#include <string>
#include <systole/hal/torus.hpp>
#include <vector>

namespace systole {

/// The chips of one run. Of GPUs only the count matters: they are a line that does not wrap.
///
/// Chips are numbered by their places in the shape. Jobs and firmware know only ranks, which have the same shape, and
/// lie on the chips of the same numbers unless `placement` says otherwise.
struct Slice {
  hal::Torus shape{};
  std::vector<std::uint32_t> placement{};  ///< Each rank's chip, or empty.

  unsigned chips() const { return shape.count(); }
  unsigned chip_of(unsigned rank) const { return placement.empty() ? rank : placement[rank]; }

  /// Like "4x4x8", "2x2" or "8".
  std::string name() const {
    std::string text = std::to_string(shape.size[0]);
    for (unsigned axis = 1; axis < (shape.size[2] > 1 ? 3U : 2U) && chips() > shape.size[0]; ++axis) {
      text += "x" + std::to_string(shape.size[axis]);
    }
    return text;
  }
};

/// Where a pod's register socket shows what one of its chips' shows at `address`.
constexpr std::uint64_t chip_address(unsigned chip, std::uint64_t address) {
  return (std::uint64_t{chip} << 44U) + address;
}

}  // namespace systole
