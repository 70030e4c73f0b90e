#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

/// What one direction of a link carried.
struct LinkRecord {
  struct End {
    std::string name;                            ///< Like "chip3" or "switch0".
    std::optional<unsigned> chip{};              ///< None for a switch.
    std::array<std::uint32_t, 3> coordinates{};  ///< Of a chip.
  };

  std::string unit;    ///< Its name among the units, like "chip3.ici1".
  std::string medium;  ///< "ici", "optical", "nvlink" or "infiniband".
  End from;
  End to;
  Bandwidth bandwidth{};
  Bytes bytes{};  ///< Of data, without the packets' overhead.
  Cycles busy{};
};

/// What reports know of a run on several chips.
struct SliceRecord {
  /// A textbook's least time for the communication. It is a formula, not a result.
  struct LowerBound {
    Picoseconds time;
    std::string formula;
  };

  /// Optical switches put a spare in a failed cube's place, before the run and outside its cycles.
  struct Reconfiguration {
    std::vector<unsigned> failed_cubes;
    Cycles cycles;
  };

  std::string name;  ///< Like "4x4x8".
  unsigned chips = 1;
  std::array<std::uint32_t, 3> shape{1, 1, 1};
  std::array<bool, 3> wraps{};
  bool twisted = false;
  std::vector<std::uint32_t> placement{};  ///< Each rank's chip; empty if each has its own number's.

  std::vector<LinkRecord> links{};  ///< Cut ones are left out.

  /// For the mean chip: cycles in which a link to or from it was busy, and those of them in which it computed nothing.
  Cycles communication{};
  Cycles exposed_communication{};

  std::optional<LowerBound> lower_bound{};
  std::optional<Reconfiguration> reconfiguration{};
};

}  // namespace systole
