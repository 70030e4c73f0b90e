#include <fmt/core.h>

#include <algorithm>
#include <systole/dram/dram.hpp>

namespace systole {

Dram::Dram(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Memory(name, "dram", config.clock, std::move(clock), config.device.size), timing_(config.device) {
  declare_counter("burst_read_bytes", [this] { return timing_.counters().moved_read_bytes.count(); });
  declare_counter("burst_write_bytes", [this] { return timing_.counters().moved_write_bytes.count(); });
  declare_counter("activates", [this] { return timing_.counters().activates; });
  declare_counter("row_hits", [this] { return timing_.counters().row_hits; });
  declare_counter("refreshes", [this] { return timing_.counters().refreshes; });
  declare_counter("turnarounds", [this] { return timing_.counters().turnarounds; });
}

ProbeSet& Dram::probes() {
  if (channel_probes_.empty()) {
    for (unsigned channel = 0; channel < timing_.config().channels; ++channel) {
      channel_probes_.push_back(&declare_probe({fmt::format("channel{}", channel), ProbeKind::kSpans, 1}));
    }
    timing_.observe([this](unsigned channel, Picoseconds from, Picoseconds to) {
      channel_probes_[channel]->span(cycle_of(from), cycle_of(to));
    });
  }
  return Memory::probes();
}

Cycles Dram::serve(Cycles at, Direction direction, const StridedRange& range) {
  const Picoseconds time = time_of(at, clock().frequency());
  const Cycles done = cycle_of(timing_.access(time, direction, range));
  if (direction == Direction::kWrite) {
    // Posted writes are answered early, but the memory works on, and a run lasts until it has finished.
    mark_busy(at, cycle_of(timing_.drain(time)));
  }
  return done;
}

Cycles Dram::unloaded_latency() const { return cycle_of(timing_.config().latency + timing_.config().t_cl); }

double Dram::load(const UnitRecord& record, Cycles end) const {
  const DramConfig& device = timing_.config();
  const double outside_refresh = device.t_rfc == 0_ps ? 1 : 1 - device.t_rfc.real() / device.t_refi.real();
  const Bytes moved{record.counter("burst_read_bytes") + record.counter("burst_write_bytes")};
  const double seconds = end.real() / clock().frequency().real();
  return std::min(1.0, moved.real() / device.bandwidth.real() / outside_refresh / seconds);
}

}  // namespace systole
