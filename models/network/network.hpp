#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <systole/link/wires.hpp>
#include <vector>

namespace systole {

/// Chips and switches, joined by links: the graph, its shortest routes, and the time of its wires. It moves no data.
/// Build all of it before asking for a route.
///
/// There are two ways across, which share the wires. carry() answers at once, for requests whose senders limit how many
/// are under way. A PacketSwitch takes bulk data from buffer to buffer, with back-pressure.
class Network {
 public:
  using Node = std::uint32_t;    ///< Counts from 0, in the order added. Platforms add their chips first.
  using LinkId = std::uint32_t;  ///< Likewise.

  static constexpr unsigned kNoRoute = 0xffff;

  /// One direction of a link.
  struct Link {
    Node from;
    Node to;
    Wires wires;
    std::string medium;  ///< For reports: like "ici", "optical", "nvlink" or "infiniband".
  };

  /// Routes end at a node that does not forward, and never pass through it.
  Node add_node(std::string name, bool forwards = true);

  /// One direction. Two nodes may have several links.
  LinkId add_link(Node from, Node to, const LinkConfig& config, std::string medium);

  /// For tests: each crossing of a link takes a seeded random number of cycles more, up to `most`.
  void set_jitter(Cycles most, std::uint64_t seed);

  std::size_t node_count() const { return nodes_.size(); }
  const std::string& name_of(Node node) const { return nodes_[node].name; }
  std::span<const LinkId> links_from(Node node) const { return nodes_[node].out; }
  std::size_t link_count() const { return links_.size(); }
  Link& link(LinkId id) { return links_[id]; }
  const Link& link(LinkId id) const { return links_[id]; }

  /// Links on a shortest route, or kNoRoute. Unless they are neighbours, `to` gets a table of two bytes a node.
  unsigned hops(Node from, Node to) const;

  /// The same, but throws std::logic_error if there is no route.
  unsigned route_length(Node from, Node to) const;

  /// Whether a link from some node starts a shortest route, of `hops` links, to `to`.
  bool leads_to(LinkId id, Node to, unsigned hops) const;

  /// Of such links from `from`, the first with the least cost(link).
  template <class Cost>
  LinkId cheapest_link(Node from, Node to, unsigned hops, const Cost& cost) const {
    std::optional<LinkId> best;
    for (const LinkId id : nodes_[from].out) {
      if (leads_to(id, to, hops) && (!best || cost(id) < cost(*best))) {
        best = id;
      }
    }
    return best.value();
  }

  /// No later call will name a cycle before `now`. Call it as time passes, or the wires remember every gap.
  void advance_to(Cycles now) { now_ = now; }

  /// Takes the wires of a shortest route for `size` bytes that are ready in cycle `at`, and returns the cycle in which
  /// the last has arrived. Of equal links it takes the one that is free first. Calls need not come in the order of
  /// `at`. Throws std::logic_error if there is no route.
  Cycles carry(Node from, Node to, Bytes size, Cycles at);

  /// When the first and the last byte of a message reach a node.
  struct Passage {
    Cycles head;
    Cycles tail;
  };

  /// One step of carry(), for a caller with routes of its own, such as a switch that multicasts or reduces. The head
  /// goes on before the tail has come.
  Passage cross(LinkId id, Bytes size, Passage ready) { return transmit(id, size, ready).arrival; }

  struct Crossing {
    Cycles sent;  ///< When the tail has left.
    Passage arrival;
  };
  Crossing transmit(LinkId id, Bytes size, Passage ready);

  /// As carry(), for one empty packet that goes between the packets of whatever has the wires.
  Cycles signal(Node from, Node to, Cycles at);

 private:
  struct Vertex {
    std::string name;
    bool forwards;
    std::vector<LinkId> out{};
    std::vector<Node> senders{};
    mutable std::vector<std::uint16_t> hops_from{};  ///< By node; empty until it is needed.
  };

  const std::vector<std::uint16_t>& hops_to(Node to) const;
  Cycles next_jitter();

  std::vector<Vertex> nodes_;
  std::vector<Link> links_;
  std::vector<Node> ends_;  ///< Each link's `to` again, side by side for the searches.
  Cycles now_;
  Cycles jitter_;
  std::uint64_t random_ = 0;
};

}  // namespace systole
