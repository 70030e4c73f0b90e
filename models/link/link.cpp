#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/link/link.hpp>

namespace systole {

Link::Link(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Unit(name, "link", config.clock, std::move(clock)),
      near("near", *this),
      far("far"),
      outward_(config, this->name()),
      inward_(config, this->name()),
      busy_probe_(declare_probe({"busy", ProbeKind::kSpans, 1})) {
  require(config.buffer == Bytes::max(), this->name(), "a Link has no finite buffer; use a NetworkRouter of two nodes");
  declare_counter("read_bytes", [this] { return inward_.data().count(); });
  declare_counter("write_bytes", [this] { return outward_.data().count(); });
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
  wires.forget_before(clock().now());
  const Cycles sent = wires.take(at, size).to;
  if (sent > at) {
    busy_.forget_before(clock().now().count());
    busy_.cover(at.count(), sent.count());
    busy_probe_.span(at, sent);
  }
  return sent + wires.config().latency;
}

std::vector<std::pair<State, Cycles>> Link::cycles_before(Cycles end) const {
  const Cycles busy{busy_.taken_before(end.count())};
  return {{State::kBusy, busy}, {State::kIdle, end - busy}};
}

}  // namespace systole
