#pragma once

#include <algorithm>
#include <cstdint>
#include <systole/common/units.hpp>
#include <systole/numerics/aligned_vector.hpp>
#include <utility>

namespace systole {

/// Spreads line numbers evenly over `count` places, whatever their stride.
inline std::uint64_t scatter(std::uint64_t line, std::uint64_t count) {
  // Each run of `count` lines fills every place once, so a dense array that fits suffers no conflicts.
  const std::uint64_t run = line / count;
  const std::uint64_t hash = run * 0x9e37'79b9'7f4a'7c15ULL;
  const auto turn = static_cast<std::uint64_t>((Uint128{hash} * count) >> 64U);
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
    unsigned way = 0;
    while (way + 1 < ways_ && ways[way].number != number) {
      ++way;
    }
    Line found = ways[way];
    if (found.number != number) {
      evicted = std::exchange(found, Line{.number = number & Line::kNone});
    }
    std::copy_backward(ways, ways + way, ways + way + 1);
    return ways[0] = found;
  }

  /// Has the host start to fetch a set, which is seldom in its own cache.
  void expect(std::uint64_t set) const {
    for (unsigned way = 0; way < ways_ && !lines_.empty(); way += 4) {
      __builtin_prefetch(&lines_[set * ways_ + way]);
    }
  }

 private:
  std::uint64_t sets_ = 1;
  unsigned ways_ = 1;
  AlignedVector<Line> lines_;
};

}  // namespace systole
