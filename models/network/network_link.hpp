#pragma once

#include <systole/common/unit.hpp>
#include <systole/network/network.hpp>

namespace systole {

/// Shows one direction of a network's link as a unit, to reports and traces. Build it within the chip or the switch
/// that sends on it, once the network has all its links.
class NetworkLink : public Unit {
 public:
  NetworkLink(const sc_core::sc_module_name& name, Network& network, Network::LinkId id, SharedClock clock = {});

  const Network& network() const { return network_; }
  const Network::Link& link() const { return network_.link(id_); }
  Cycles last_active() const override { return link().wires.free_at(); }

 private:
  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override;

  const Network& network_;
  Network::LinkId id_;
};

}  // namespace systole
