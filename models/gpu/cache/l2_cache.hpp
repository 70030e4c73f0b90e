#pragma once

#include <systole/cache/l2_timing.hpp>
#include <systole/common/memory.hpp>

namespace systole {

/// The crossbar and L2 in front of a memory. It is busy while it has a request in hand.
class L2Cache : public Unit {
 public:
  using Config = L2Config;

  /// `burst` is the least that the memory moves.
  L2Cache(const sc_core::sc_module_name& name, const Config& config, unsigned ports, Memory& memory, Bytes burst,
          SharedClock clock = {});

  LinePath& path() { return timing_; }
  L2Timing& timing() { return timing_; }
  Cycles last_active() const override { return Cycles{std::max(busy_.end(), open_to_.count())}; }

 private:
  void mark_busy(Cycles from, Cycles to);
  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override;
  double load(const UnitRecord& record, Cycles end) const override;

  Bandwidth bandwidth_;
  L2Timing timing_;
  Timeline busy_;
  Cycles open_from_;  ///< The latest span, which most requests only lengthen. It is not in `busy_` yet.
  Cycles open_to_;
  Probe& busy_probe_;
};

}  // namespace systole
