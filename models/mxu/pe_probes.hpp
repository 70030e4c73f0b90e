#pragma once

#include <array>
#include <systole/common/probe.hpp>
#include <systole/mxu/array.hpp>
#include <vector>

namespace systole {

/// Shows each PE's weight, activation, partial sum and shadow register, in a scope like "pe_2_3" (row, column).
class PeProbes {
 public:
  PeProbes(const ArrayConfig& config, const PeView& view, ProbeSet& probes);

  /// Reports what the registers hold during cycle `now`, if anyone is looking.
  void sample(Cycles now);

  /// Turns to the array that a reset has put in the old one's place.
  void restart(const PeView& view, Cycles now) {
    view_ = &view;
    sample(now);
  }

 private:
  struct Pe {
    unsigned row;
    unsigned col;
    std::array<const Probe*, 4> probes;
    std::array<std::uint64_t, 4> shown;
  };

  const PeView* view_;
  const ProbeSet& probes_;
  std::vector<Pe> pes_;
  bool pruned_ = false;
};

}  // namespace systole
