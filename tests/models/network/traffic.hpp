#pragma once

#include <algorithm>
#include <string>
#include <systole/hal/torus.hpp>
#include <systole/network/packet_switch.hpp>
#include <vector>

/// What the tests and the benchmarks of networks share.
namespace systole::network_traffic {

/// Links are numbered by their nodes, and then by their ports.
inline Network network_of(const hal::Torus& torus, const LinkConfig& link) {
  Network network;
  for (std::uint32_t node = 0; node < torus.count(); ++node) {
    network.add_node("node" + std::to_string(node));
  }
  for (std::uint32_t node = 0; node < torus.count(); ++node) {
    for (unsigned port = 0; port < hal::kPorts; ++port) {
      if (const std::uint32_t other = torus.neighbour(node, port); other != hal::Torus::kNobody) {
        network.add_link(node, other, link, "test");
      }
    }
  }
  return network;
}

/// Messages that are all ready in cycle 0, and when each left and arrived.
struct Messages : PacketSwitch::Client {
  explicit Messages(Network its_network) : network(std::move(its_network)) {}

  void send(Network::Node from, Network::Node to, Bytes size, unsigned count = 1) {
    for (; count > 0; --count) {
      sent.push_back(Cycles::max());
      arrived.push_back(Cycles::max());
      packets.send(from, to, size, {}, *this, sent.size() - 1);
    }
  }

  /// When the last arrived; Cycles::max() if one never did.
  Cycles run() {
    while (const auto next = packets.next_event()) {
      packets.run(*next);
    }
    return std::ranges::max(arrived);
  }

  void on_sent(std::uint64_t tag, Cycles at) override { sent[tag] = at; }
  Cycles on_arrived(std::uint64_t tag, Cycles now) override { return (arrived[tag] = now) + draining; }

  Network network;
  PacketSwitch packets{network};
  Cycles draining;  ///< How long each stays in the last buffer.
  std::vector<Cycles> sent;
  std::vector<Cycles> arrived;
};

}  // namespace systole::network_traffic
