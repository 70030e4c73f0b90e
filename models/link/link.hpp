#pragma once

#include <systole/common/sockets.hpp>
#include <systole/common/timeline.hpp>
#include <systole/common/unit.hpp>
#include <systole/link/wires.hpp>

namespace systole {

/// A full-duplex link, such as PCIe, between initiators and a target. Written data takes the outward wires and read
/// data the inward ones; a request or a response is one empty packet. It refuses DMI, which would skip the wires.
/// It never waits, so it has no finite buffer: for that, use a NetworkRouter of two nodes.
class Link : public Unit, private TargetHandler {
 public:
  using Config = LinkConfig;

  TargetSocket near;
  InitiatorSocket far;

  Link(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

  Cycles last_active() const override { return Cycles{busy_.end()}; }

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  unsigned debug(tlm::tlm_generic_payload& payload) override { return far->transport_dbg(payload); }
  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override;

  /// The cycle in which `size` bytes, ready in cycle `at`, have reached the other end.
  Cycles cross(Wires& wires, Cycles at, Bytes size);

  Wires outward_;
  Wires inward_;
  Timeline busy_;
  Probe& busy_probe_;
};

}  // namespace systole
