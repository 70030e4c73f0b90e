#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/link/wires.hpp>

namespace systole {

Wires::Wires(const LinkConfig& config, const char* owner) : config_(config) {
  require(config.clock > Frequency{}, owner, "the clock must be above 0");
  require(config.bandwidth > Bandwidth{}, owner, "bandwidth must be above 0");
  require(config.latency <= Cycles{1ULL << 40U}, owner, "latency must be at most 2^40 cycles");
  require(config.payload > Bytes{} && config.overhead <= 1_MiB, owner,
          "a packet's payload must be above 0, and its overhead at most 1 MiB");
  require(config.buffer >= config.payload, owner, "the buffer must hold a packet's payload");
}

std::uint64_t Wires::byte_time(Cycles cycle) const {
  return scale_up(cycle.count(), config_.bandwidth.count(), config_.clock.count());
}

Cycles Wires::cycle_of(std::uint64_t byte_time) const {
  return Cycles{scale_up(byte_time, config_.clock.count(), config_.bandwidth.count())};
}

Bytes Wires::overhead_for(Bytes data) const {
  return config_.overhead * std::max<std::uint64_t>(ceil_div(data.count(), config_.payload.count()), 1);
}

Cycles Wires::time_for(Bytes data) const { return cycle_of((data + overhead_for(data)).count()); }

Wires::Span Wires::take(Cycles at, Bytes data) {
  const Bytes overhead = overhead_for(data);
  data_ += data;
  overhead_ += overhead;
  const std::uint64_t length = (data + overhead).count();
  if (length == 0) {
    return {at, at};
  }
  const std::uint64_t end = taken_.reserve(byte_time(at), length);
  const Cycles to = cycle_of(end);
  free_at_ = std::max(free_at_, to);
  busy_.cover(at.count(), to.count());
  if (probe_ != nullptr) {
    probe_->span(at, to);  // Whatever of it this data does not take was taken already.
  }
  return {std::max(at, to - std::min(to, cycle_of(length))), to};
}

void Wires::forget_before(Cycles now) {
  if (now > forgotten_) {
    forgotten_ = now;
    taken_.forget_before(byte_time(now));
    busy_.forget_before(now.count());
  }
}

Cycles Wires::busy_before(Cycles end) const { return std::min(end, Cycles{busy_.taken_before(end.count())}); }

}  // namespace systole
