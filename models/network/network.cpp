#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <systole/network/network.hpp>
#include <utility>

namespace systole {

Network::Node Network::add_node(std::string name, bool forwards) {
  nodes_.push_back({std::move(name), forwards});
  return static_cast<Node>(nodes_.size() - 1);
}

Network::LinkId Network::add_link(Node from, Node to, const LinkConfig& config, std::string medium) {
  const auto id = static_cast<LinkId>(links_.size());
  Vertex& source = nodes_.at(from);
  Vertex& destination = nodes_.at(to);
  links_.push_back({from, to, Wires(config, source.name.c_str()), std::move(medium)});
  source.out.push_back(id);
  destination.senders.push_back(from);
  ends_.push_back(to);
  return id;
}

void Network::set_jitter(Cycles most, std::uint64_t seed) {
  jitter_ = most;
  random_ = seed;
}

Cycles Network::next_jitter() {
  if (jitter_ == Cycles{}) {
    return {};
  }
  // Knuth's 64-bit linear congruence, whose high bits are the good ones.
  random_ = random_ * 6364136223846793005ULL + 1442695040888963407ULL;
  return Cycles{static_cast<std::uint64_t>(Uint128{random_} * (jitter_.count() + 1) >> 64U)};
}

const std::vector<std::uint16_t>& Network::hops_to(Node to) const {
  std::vector<std::uint16_t>& table = nodes_[to].hops_from;
  if (!table.empty()) {
    return table;
  }
  table.assign(nodes_.size(), kNoRoute);
  table[to] = 0;
  std::vector<Node> reached{to};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Node node = reached[next];
    if (node != to && !nodes_[node].forwards) {
      continue;
    }
    for (const Node from : nodes_[node].senders) {
      if (table[from] == kNoRoute && table[node] + 1U < kNoRoute) {
        table[from] = static_cast<std::uint16_t>(table[node] + 1);
        reached.push_back(from);
      }
    }
  }
  return table;
}

unsigned Network::hops(Node from, Node to) const {
  if (from == to) {
    return 0;
  }
  const auto is_direct = [&](LinkId id) { return ends_[id] == to; };
  return std::ranges::any_of(nodes_[from].out, is_direct) ? 1 : hops_to(to)[from];
}

unsigned Network::route_length(Node from, Node to) const {
  const unsigned length = hops(from, to);
  if (length == kNoRoute) {
    throw std::logic_error(fmt::format("no route leads from {} to {}", name_of(from), name_of(to)));
  }
  return length;
}

bool Network::leads_to(LinkId id, Node to, unsigned hops) const {
  const Node next = ends_[id];
  return hops == 1 ? next == to : nodes_[next].forwards && hops_to(to)[next] + 1U == hops;
}

Network::Crossing Network::transmit(LinkId id, Bytes size, Passage ready) {
  Wires& wires = links_[id].wires;
  wires.forget_before(now_);
  // Behind a slower link it starts late, so as not to finish before its data has come.
  const Cycles start = ready.tail > ready.head
                           ? std::max(ready.head, ready.tail - std::min(ready.tail, wires.time_for(size)))
                           : ready.head;
  const Wires::Span span = wires.take(start, size);
  const Cycles latency = wires.config().latency + next_jitter();
  const Cycles sent = std::max(span.to, ready.tail);
  return {sent, {span.from + latency, sent + latency}};
}

Cycles Network::carry(Node from, Node to, Bytes size, Cycles at) {
  Passage passage{at, at};
  const auto cost = [&](LinkId id) {
    const Wires& wires = links_[id].wires;
    return std::pair{std::max(wires.free_at(), passage.head), wires.data() + wires.overhead()};
  };
  for (unsigned left = route_length(from, to); left > 0; --left) {
    const LinkId id = cheapest_link(from, to, left, cost);
    passage = cross(id, size, passage);
    from = links_[id].to;
  }
  return passage.tail;
}

Cycles Network::signal(Node from, Node to, Cycles at) {
  const auto cost = [&](LinkId id) { return links_[id].wires.overhead(); };
  for (unsigned left = route_length(from, to); left > 0; --left) {
    Link& link = links_[cheapest_link(from, to, left, cost)];
    link.wires.forget_before(now_);
    link.wires.take(at, {});
    at += link.wires.time_for({}) + link.wires.config().latency + next_jitter();
    from = link.to;
  }
  return at;
}

}  // namespace systole
