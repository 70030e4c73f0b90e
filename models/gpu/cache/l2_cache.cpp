#include <systole/cache/l2_cache.hpp>

namespace systole {

L2Cache::L2Cache(const sc_core::sc_module_name& name, const Config& config, unsigned ports, Memory& memory, Bytes burst,
                 SharedClock clock)
    : Unit(name, "cache", config.clock, std::move(clock)),
      bandwidth_(config.bandwidth),
      timing_(config, ports,
              {[&memory](Cycles at, Direction direction, Address address, Bytes size) {
                 return memory.time_request(at, direction, StridedRange::contiguous(address, size));
               },
               burst}),
      busy_probe_(declare_probe({"busy", ProbeKind::kSpans, 1})) {
  const L2Timing::Counters& counted = timing_.counters();
  declare_counter("read_bytes", [&counted] { return counted.read_sectors * kSectorSize; });
  declare_counter("write_bytes", [&counted] { return counted.written_sectors * kSectorSize; });
  declare_counter("read_misses", [&counted] { return counted.missed_sectors; });
  declare_counter("write_backs", [&counted] { return counted.evicted_sectors; });
  declare_counter("merged_bytes", [&counted] { return counted.merged_sectors * kSectorSize; });
  timing_.observe([this](Cycles from, Cycles to) { mark_busy(from, to); });
}

void L2Cache::mark_busy(Cycles from, Cycles to) {
  busy_probe_.span(from, to);
  if (from <= open_to_ && to >= open_from_) {
    open_from_ = std::min(open_from_, from);
    open_to_ = std::max(open_to_, to);
    return;
  }
  busy_.cover(open_from_.count(), open_to_.count());
  busy_.forget_before(std::min(clock().now(), from).count());
  open_from_ = from;
  open_to_ = to;
}

std::vector<std::pair<State, Cycles>> L2Cache::cycles_before(Cycles end) const {
  Timeline all = busy_;
  all.cover(open_from_.count(), open_to_.count());
  const Cycles busy{all.taken_before(end.count())};
  return {{State::kBusy, busy}, {State::kIdle, end - busy}};
}

double L2Cache::load(const UnitRecord& record, Cycles end) const {
  const Bytes moved{record.counter("read_bytes") - record.counter("merged_bytes") + record.counter("write_bytes")};
  return std::min(1.0, moved.real() / bandwidth_.real() * clock().frequency().real() / end.real());
}

}  // namespace systole
