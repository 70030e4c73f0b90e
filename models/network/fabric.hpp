#pragma once

#include <systole/common/cycle_clock.hpp>
#include <systole/network/packet_switch.hpp>

namespace systole {

/// A network whose messages move with a simulation's clock.
class Fabric {
 public:
  /// The network has all its links.
  Fabric(Network network, SharedClock clock)
      : clock_(std::move(clock)), network_(std::move(network)), switch_(network_), alarm_(*clock_, [this](Cycles now) {
          switch_.run(now);
          set_alarm();
        }) {}

  Network& network() { return network_; }

  /// As PacketSwitch::send, in the present cycle.
  void send(Network::Node from, Network::Node to, Bytes size, PacketSwitch::Client& client, std::uint64_t tag) {
    switch_.send(from, to, size, clock_->now(), client, tag);
    set_alarm();
  }

 private:
  void set_alarm() {
    if (const auto next = switch_.next_event()) {
      alarm_.wake_at(*next);
    }
  }

  SharedClock clock_;
  Network network_;
  PacketSwitch switch_;
  Alarm alarm_;
};

}  // namespace systole
