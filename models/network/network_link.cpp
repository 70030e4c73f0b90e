#include <systole/network/network_link.hpp>

namespace systole {

NetworkLink::NetworkLink(const sc_core::sc_module_name& name, Network& network, Network::LinkId id, SharedClock clock)
    : Unit(name, "link", network.link(id).wires.config().clock, std::move(clock)), network_(network), id_(id) {
  network.link(id).wires.show_on(declare_probe({"busy", ProbeKind::kSpans, 1}));
  declare_counter("bytes", [this] { return link().wires.data().count(); });
  declare_counter("overhead_bytes", [this] { return link().wires.overhead().count(); });
}

std::vector<std::pair<State, Cycles>> NetworkLink::cycles_before(Cycles end) const {
  const Cycles busy = link().wires.busy_before(end);
  return {{State::kBusy, busy}, {State::kIdle, end - busy}};
}

}  // namespace systole
