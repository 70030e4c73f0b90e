#include <algorithm>
#include <systole/network/packet_switch.hpp>
#include <utility>

namespace systole {

void PacketSwitch::send(Network::Node from, Network::Node to, Bytes size, Cycles now, Client& client,
                        std::uint64_t tag) {
  network_.advance_to(now);
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<Slot>(messages_.size()));
    messages_.emplace_back();
  }
  const Slot slot = free_slots_.back();
  free_slots_.pop_back();
  const bool queues = size > Bytes{} && from != to;
  messages_[slot] = {&client, tag, next_age_++, size, now, from, to, queues ? network_.route_length(from, to) : 0, {}};
  if (queues) {
    reach_node(slot, now);
    return;
  }
  events_.push({network_.signal(from, to, now), false, slot});
  client.on_sent(tag, now);
}

void PacketSwitch::run(Cycles now) {
  while (!events_.empty() && events_.top().at <= now) {
    const Event event = events_.top();
    events_.pop();
    network_.advance_to(event.at);
    if (!event.is_link) {
      reach_node(event.index, event.at);
    } else if (Port& port = ports_[event.index]; port.wakes == event.at) {
      port.wakes = Cycles::max();
      serve(event.index, event.at);
    }
  }
}

void PacketSwitch::reach_node(Slot slot, Cycles now) {
  const Message message = messages_[slot];
  if (message.hops == 0) {
    free_slots_.push_back(slot);
    return_credit(message, message.client->on_arrived(message.tag, now));
    return;
  }
  const Network::LinkId link = choose_link(message, now);
  Port& port = ports_[link];
  const auto age_of = [this](Slot other) { return messages_[other].age; };
  port.waiting.insert(std::ranges::upper_bound(port.waiting, message.age, {}, age_of), slot);
  port.waiting_bytes += message.size;
  serve(link, now);
}

Network::LinkId PacketSwitch::choose_link(const Message& message, Cycles now) const {
  const auto cost = [&](Network::LinkId link) {
    const Wires& wires = network_.link(link).wires;
    const Port& port = ports_[link];
    return std::pair{std::max(port.busy_until, now) + wires.time_for(port.waiting_bytes + message.size), wires.data()};
  };
  return network_.cheapest_link(message.node, message.goal, message.hops, cost);
}

bool PacketSwitch::has_room(Network::LinkId link, const Message& message) const {
  const Port& port = ports_[link];
  if (port.held + message.size <= network_.link(link).wires.config().buffer) {
    return true;
  }
  const auto as_near =
      std::span(port.held_by_hops).first(std::min<std::size_t>(message.hops, port.held_by_hops.size()));
  return std::ranges::all_of(as_near, [](std::uint32_t count) { return count == 0; });
}

void PacketSwitch::serve(Network::LinkId link, Cycles now) {
  Port& port = ports_[link];
  for (; !port.credits.empty() && port.credits.top().returns <= now; port.credits.pop()) {
    port.held -= port.credits.top().size;
    --port.held_by_hops[port.credits.top().hops];
  }
  if (port.busy_until <= now) {
    const auto next = std::ranges::find_if(port.waiting, [&](Slot slot) { return has_room(link, messages_[slot]); });
    if (next != port.waiting.end()) {
      const Slot slot = *next;
      port.waiting.erase(next);
      transmit(link, slot, now);
    }
  }
  if (port.waiting.empty()) {
    return;
  }
  if (port.busy_until > now) {
    wake(link, port.busy_until);
  } else if (!port.credits.empty()) {
    wake(link, port.credits.top().returns);
  }
}

void PacketSwitch::transmit(Network::LinkId link, Slot slot, Cycles now) {
  Port& port = ports_[link];
  Message& message = messages_[slot];
  const Network::Crossing crossing = network_.transmit(link, message.size, {now, std::max(message.tail, now)});
  port.busy_until = crossing.sent;
  port.waiting_bytes -= message.size;
  port.held += message.size;
  port.fullest = std::max(port.fullest, port.held);
  port.held_by_hops.resize(std::max<std::size_t>(port.held_by_hops.size(), message.hops));
  ++port.held_by_hops[message.hops - 1];

  const Message before = message;
  message.node = network_.link(link).to;
  message.tail = crossing.arrival.tail;
  message.came_by = link;
  --message.hops;
  events_.push({message.hops == 0 ? crossing.arrival.tail : crossing.arrival.head, false, slot});
  return_credit(before, crossing.sent);
  if (!before.came_by) {
    before.client->on_sent(before.tag, crossing.sent);
  }
}

void PacketSwitch::return_credit(const Message& message, Cycles left) {
  if (!message.came_by) {
    return;
  }
  Port& port = ports_[*message.came_by];
  const Cycles returns = left + network_.link(*message.came_by).wires.config().latency;
  port.credits.push({returns, message.size, message.hops});
  if (!port.waiting.empty()) {
    wake(*message.came_by, std::max(returns, port.busy_until));
  }
}

void PacketSwitch::wake(Network::LinkId link, Cycles at) {
  if (Port& port = ports_[link]; at < port.wakes) {
    port.wakes = at;
    events_.push({at, true, link});
  }
}

}  // namespace systole
