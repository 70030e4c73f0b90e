#pragma once

#include <functional>
#include <optional>
#include <systole/common/port_config.hpp>
#include <vector>

namespace systole::conformance {

/// What a target claims to be. The bench touches no address outside these ranges, so leave out registers that act.
struct TargetConfig {
  std::vector<AddressRange> storage{};    ///< Reads give what was last written. The bench overwrites it.
  std::vector<AddressRange> read_only{};  ///< Writes are refused, and the values hold still.
  std::vector<AddressRange> unmapped{};

  Bytes granule = 1_B;   ///< Every address and length is a multiple of this.
  Bytes longest = 64_B;  ///< The longest access that must succeed.
  bool debug = true;     ///< Whether debug reads must succeed. If they do they must be right, either way.

  /// For a target that must first be reset or started: when the bench begins. It then tries no debug transport before
  /// the simulation starts.
  std::optional<Picoseconds> ready{};

  /// Makes the target take back its DMI pointers. With it, the target must grant some. It may wait.
  std::function<void()> revoke_dmi{};

  std::uint64_t seed = 1;
  unsigned rounds = 16;  ///< Random accesses for each check and place.
};

/// From `base` to the end of the address space.
constexpr AddressRange all_from(Address base) { return {base, Bytes{0 - base}}; }

}  // namespace systole::conformance
