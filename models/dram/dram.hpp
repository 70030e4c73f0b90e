#pragma once

#include <systole/common/memory.hpp>
#include <systole/dram/dram_config.hpp>
#include <systole/dram/dram_timing.hpp>
#include <vector>

namespace systole {

/// HBM, DDR or GDDR, timed by its channels and banks. It answers on the edges of `clock`, the bus's.
class Dram : public Memory {
 public:
  struct Config {
    Frequency clock = 1_GHz;
    DramConfig device{};
  };

  Dram(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

  /// Back-pressure for a source of single bursts: the first cycle from `at` in which the address's channel has room.
  Cycles ready_for(Cycles at, Address address) const {
    return cycle_of(timing_.ready_for(time_of(at, clock().frequency()), address));
  }

  ProbeSet& probes() override;

 private:
  Cycles serve(Cycles at, Direction direction, const StridedRange& range) override;
  Cycles unloaded_latency() const override;
  double load(const UnitRecord& record, Cycles end) const override;
  Cycles cycle_of(Picoseconds time) const { return cycle_at(time, clock().frequency()); }

  DramTiming timing_;
  std::vector<const Probe*> channel_probes_;
};

}  // namespace systole
