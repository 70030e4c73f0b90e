#pragma once

#include <algorithm>
#include <cstdint>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

/// Spreads line numbers evenly over `count` places, whatever their stride.
inline std::uint64_t scatter(std::uint64_t line, std::uint64_t count) {
  // Each run of `count` lines fills every place once, so a dense array that fits suffers no conflicts.
  const std::uint64_t run = line / count;
  const auto turn = static_cast<std::uint64_t>((Uint128{run * 0x9e37'79b9'7f4a'7c15ULL} * count) >> 64U);
  const std::uint64_t place = line - run * count + turn;
  return place < count ? place : place - count;
}

/// The tags of a set-associative cache with sectors, which replaces the line used least recently.
class SectorTags {
 public:
  struct Line {
    static constexpr std::uint64_t kNone = (1ULL << 56U) - 1;

    std::uint64_t number : 56 = kNone;
    std::uint64_t valid : 4 = 0;
    std::uint64_t dirty : 4 = 0;
    std::uint64_t ready = 0;  ///< When its latest fill arrives.
  };

  /// Empties it. The host's memory is taken at the first access.
  void reset(std::uint64_t sets, unsigned ways) {
    sets_ = sets;
    ways_ = ways;
    lines_.clear();
  }

  std::uint64_t set_of(std::uint64_t number) const { return scatter(number, sets_); }

  /// The line, now the most recent of its set. If it was absent it has no sectors, and has replaced `evicted`.
  Line& touch(std::uint64_t set, std::uint64_t number, Line& evicted) {
    if (lines_.empty()) {
      lines_.resize(sets_ * ways_);
    }
    Line* ways = &lines_[set * ways_];
    Line carried{.number = number & Line::kNone};
    for (unsigned way = 0; way < ways_; ++way) {
      std::swap(carried, ways[way]);
      if (carried.number == number) {
        return ways[0] = carried;
      }
    }
    evicted = carried;
    return ways[0];
  }

 private:
  std::uint64_t sets_ = 1;
  unsigned ways_ = 1;
  std::vector<Line> lines_;
};

}  // namespace systole
