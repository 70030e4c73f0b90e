#pragma once

#include <systole/common/units.hpp>
#include <vector>

namespace systole::sm {

/// SMs that share a power limit, and so a clock.
class PowerDomain {
 public:
  explicit PowerDomain(unsigned sms) : draws_(sms) {}

  /// An SM that says nothing more by `until` counts as idle.
  void report(unsigned sm, double draw, Cycles until) { draws_.at(sm) = {draw, until}; }

  double mean_draw(Cycles now) const {
    double sum = 0;
    for (const Draw& one : draws_) {
      sum += now < one.until ? one.draw : 0;
    }
    return sum / static_cast<double>(draws_.size());
  }

 private:
  struct Draw {
    double draw = 0;
    Cycles until;
  };

  std::vector<Draw> draws_;
};

}  // namespace systole::sm
