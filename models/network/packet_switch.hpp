#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <systole/network/network.hpp>
#include <vector>

namespace systole {

/// Takes messages across a network, from one link's buffer to the next. A message is a train of packets that stay
/// together; it goes on from a node as soon as its head is there.
///
/// At each node a message takes the link, of those on shortest routes, with the least work ahead. A link sends its
/// oldest message for which it has credits: room in the buffer at its far end. So a full buffer holds up the links
/// before it, and in the end the senders.
///
/// Every buffer also takes one message that has fewer hops left than all that it holds. The message that is nearest to
/// its goal can therefore always move, and no graph can deadlock.
class PacketSwitch {
 public:
  /// The sender of a message. Either call may come from within send().
  class Client {
   public:
    virtual ~Client() = default;

    /// Its last byte will have left the first node in cycle `at`.
    virtual void on_sent(std::uint64_t tag, Cycles at) = 0;

    /// All of it is at its goal. Returns the cycle in which it has left the last buffer.
    virtual Cycles on_arrived(std::uint64_t tag, Cycles now) = 0;
  };

  /// The network has all its links.
  explicit PacketSwitch(Network& network) : network_(network), ports_(network.link_count()) {}

  /// A message of no bytes needs no buffers, and slips between the packets of others. There must be a route.
  void send(Network::Node from, Network::Node to, Bytes size, Cycles now, Client& client, std::uint64_t tag);

  /// When run() next has work.
  std::optional<Cycles> next_event() const { return events_.empty() ? std::nullopt : std::optional(events_.top().at); }
  void run(Cycles now);

  /// The most that a link has ever had credits out for.
  Bytes fullest(Network::LinkId link) const { return ports_[link].fullest; }

 private:
  using Slot = std::uint32_t;

  struct Message {
    Client* client;
    std::uint64_t tag;
    std::uint64_t age;  ///< Lower is older.
    Bytes size;
    Cycles tail;  ///< When its last byte is at `node`.
    Network::Node node;
    Network::Node goal;
    unsigned hops;  ///< From `node`.
    std::optional<Network::LinkId> came_by;
  };

  struct Credit {
    Cycles returns;
    Bytes size;
    unsigned hops;
    auto operator<=>(const Credit&) const = default;
  };

  /// A link's sending end.
  struct Port {
    std::vector<Slot> waiting;  ///< Oldest first.
    Bytes waiting_bytes;
    Cycles busy_until;
    Cycles wakes = Cycles::max();
    Bytes held;
    Bytes fullest;
    std::vector<std::uint32_t> held_by_hops;  ///< How many messages in the buffer have so many hops left.
    std::priority_queue<Credit, std::vector<Credit>, std::greater<>> credits;  ///< On their way back.
  };

  struct Event {
    Cycles at;
    bool is_link;  ///< Within a cycle, messages arrive before links choose among them.
    std::uint32_t index;
    auto operator<=>(const Event&) const = default;
  };

  void reach_node(Slot slot, Cycles now);
  Network::LinkId choose_link(const Message& message, Cycles now) const;
  void serve(Network::LinkId link, Cycles now);
  bool has_room(Network::LinkId link, const Message& message) const;
  void transmit(Network::LinkId link, Slot slot, Cycles now);
  void return_credit(const Message& message, Cycles left);
  void wake(Network::LinkId link, Cycles at);

  Network& network_;
  std::vector<Port> ports_;
  std::vector<Message> messages_;
  std::vector<Slot> free_slots_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::uint64_t next_age_ = 0;
};

}  // namespace systole
