#pragma once

#include <string>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

/// Why a run took as long as it did: the chain of commands that bounds it, in which every cycle has one owner.
struct Verdict {
  struct Share {
    std::string unit;   ///< Without chip, core or number, like "mxu" or "hbm".
    std::string cause;  ///< Like "busy", "padding" or "bandwidth".
    Cycles cycles;
  };

  /// The chain's commands from one source line, or a GPU's steps of one name.
  struct Origin {
    std::string name;
    Cycles cycles;
  };

  std::vector<Share> shares{};      ///< The largest first. They add up to the run's cycles; none if it failed.
  std::vector<Origin> chain{};      ///< The largest first.
  std::vector<std::string> idle{};  ///< Units that are hardly on the chain, and far from their limits.
};

}  // namespace systole
