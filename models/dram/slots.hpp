#pragma once

#include <algorithm>
#include <array>
#include <systole/common/units.hpp>

namespace systole::dram {

struct Span {
  Picoseconds from;
  Picoseconds to;
};

/// The timeline of a data bus, or of a rank's activates. Work takes the earliest free time, in pieces if need be, as
/// bursts of several requests interleave. Only the latest gaps are remembered; older ones count as taken.
class Slots {
 public:
  Span reserve(Picoseconds from, Picoseconds length) {
    if (from > end_) {
      insert(count_, {end_, from});
    } else if (count_ > 0 && gap(count_ - 1).to > from) {
      return fill(from, length);
    }
    const Picoseconds start = std::max(from, end_);
    end_ = start + length;
    return {start, end_};
  }

 private:
  static constexpr unsigned kGaps = 16;

  Span& gap(unsigned index) { return gaps_[(oldest_ + index) % kGaps]; }

  void insert(unsigned index, Span span) {
    if (count_ == kGaps) {
      ++oldest_;
      --count_;
      --index;
    }
    for (unsigned i = count_++; i > index; --i) {
      gap(i) = gap(i - 1);
    }
    gap(index) = span;
  }

  Span fill(Picoseconds from, Picoseconds length);

  Picoseconds end_;
  unsigned oldest_ = 0;
  unsigned count_ = 0;
  std::array<Span, kGaps> gaps_{};  ///< A ring, in time order.
};

}  // namespace systole::dram
