#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <systole/common/state.hpp>
#include <systole/common/units.hpp>
#include <utility>
#include <vector>

namespace systole {

/// What one unit did in a run.
struct UnitRecord {
  std::string name;
  std::string kind;
  std::vector<std::pair<State, Cycles>> cycles;  ///< They add up to the run's.
  std::vector<std::pair<std::string, std::uint64_t>> counters;

  /// The share of the run, 0 to 1, in which the unit could have done no more.
  double load = 0;

  Cycles cycles_in(State state) const;

  /// 0 if the unit has no such counter.
  std::uint64_t counter(std::string_view counter_name) const;
};

}  // namespace systole
