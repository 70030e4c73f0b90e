#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <systole/sync/access_log.hpp>
#include <utility>
#include <vector>

namespace systole {

class Unit;

/// Two units touched the same bytes, one of them writing, and nothing orders them.
struct Race {
  struct Side {
    std::string unit;
    MemoryAccess access;
  };

  Side earlier;
  Side later;
  Address address;  ///< One of the bytes.
};

/// Watches the TensorCores of a chip or a slice for races, whether or not their timing happens to be kind.
///
/// A unit's own commands never race, since it waits for them itself. What a scalar core does in its own data memory is
/// not seen. Only the arrivals of remote commands order one core against another.
class RaceDetector {
 public:
  /// `units` may hold others too. The detector must outlive the simulation. It reports only the first race.
  RaceDetector(std::span<Unit* const> units, std::function<void(const Race&)> report);
  ~RaceDetector();

 private:
  class Core;

  std::vector<std::unique_ptr<Core>> cores_;
  std::map<const void*, std::vector<Core*>> chips_;       ///< By their modules.
  std::map<std::pair<unsigned, unsigned>, Core*> peers_;  ///< By rank and core.
  std::function<void(const Race&)> report_;
  bool reported_ = false;
};

}  // namespace systole
