#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/link/link.hpp>

namespace systole {

Link::Link(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Unit(name, "link", config.clock, std::move(clock)),
      near("near", *this),
      far("far"),
      config_(config),
      busy_probe_(declare_probe({"busy", ProbeKind::kSpans, 1})) {
  require(config.bandwidth > Bandwidth{}, this->name(), "bandwidth must be above 0");
  require(config.latency <= kLongestDelay, this->name(), "latency must be at most 2^40 cycles");
  declare_counter("read_bytes", [this] { return inward_.carried.count(); });
  declare_counter("write_bytes", [this] { return outward_.carried.count(); });
}

void Link::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  const Bytes size{payload.get_data_length()};
  delay = clock().until(cross(outward_, clock().now(delay), payload.is_write() ? size : Bytes{}));
  far->b_transport(payload, delay);
  payload.set_dmi_allowed(false);
  const bool data = payload.is_read() && payload.is_response_ok();
  delay = clock().until(cross(inward_, clock().now(delay), data ? size : Bytes{}));
}

Cycles Link::cross(Wires& wires, Cycles at, Bytes size) {
  if (size == Bytes{}) {
    return at + config_.latency;
  }
  const std::uint64_t rate = config_.bandwidth.count();
  const std::uint64_t hertz = clock().frequency().count();
  wires.taken.forget_before(scale_up(clock().now().count(), rate, hertz));
  wires.carried += size;
  const Cycles sent{scale_up(wires.taken.reserve(scale_up(at.count(), rate, hertz), size.count()), hertz, rate)};
  busy_.forget_before(clock().now().count());
  busy_.cover(at.count(), sent.count());
  busy_probe_.span(at, sent);
  return sent + config_.latency;
}

std::vector<std::pair<State, Cycles>> Link::cycles_before(Cycles end) const {
  const Cycles busy{busy_.taken_before(end.count())};
  return {{State::kBusy, busy}, {State::kIdle, end - busy}};
}

}  // namespace systole
