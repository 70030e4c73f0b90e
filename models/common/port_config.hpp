#pragma once

#include <optional>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

struct AddressRange {
  Address base = 0;
  Bytes size{};

  bool holds(Address address) const { return address - base < size.count(); }
};

/// How a unit reaches memory. Each limit applies to reads and to writes separately.
struct PortConfig {
  Bytes burst = 256_B;                   ///< Bursts never cross a multiple of this.
  unsigned outstanding = 16;             ///< Bursts in flight.
  std::optional<Bandwidth> bandwidth{};  ///< The port's own limit, if it has one.

  /// Addresses whose whole path is wired from Systole's modules. There a strided chunk travels as one payload.
  std::vector<AddressRange> direct{};

  /// The most that one such payload carries. Smaller interleaves initiators more finely; larger simulates faster.
  Bytes chunk = 256_KiB;

  Bytes window() const { return burst * outstanding; }
};

}  // namespace systole
