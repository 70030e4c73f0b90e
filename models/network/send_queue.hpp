#pragma once

#include <deque>
#include <list>
#include <systole/common/command_unit.hpp>
#include <systole/common/known_bytes.hpp>
#include <systole/network/remote_port.hpp>

namespace systole {

class SendQueue;

class RemoteObserver {
 public:
  virtual ~RemoteObserver() = default;

  /// A command that has finished has now taken effect at its peer, and is about to signal there.
  virtual void on_landed(const SendQueue& queue, std::uint64_t command, hal::Peer peer, Cycles at) = 0;
};

/// A queue of remote DMAs: it reads chunks, sends each as a message, and has the peer's port write them and signal.
/// A command finishes when its last byte has left the chip. Its `writes` are empty, since they are not this core's.
class SendQueue : public CommandUnit, private PacketSwitch::Client {
 public:
  struct Config {
    Frequency clock = 1_GHz;
    Cycles startup{};  ///< From taking a command to its first request. It overlaps the commands before it.
    unsigned queue_depth = 16;
    PortConfig port{};
    Bytes message = 256_KiB;
    Bytes window = 1_MiB;  ///< It reads no more while this much has yet to leave the chip.
    hal::Peer self{};
  };

  /// `cores` must outlive it.
  SendQueue(const sc_core::sc_module_name& name, const Config& config, RemoteCores& cores, SharedClock clock);

  /// What a command writes, as its peer sees it; nothing if it only signals.
  static std::optional<StridedRange> destination_of(const Command& command);

  /// The observer must outlive the simulation.
  void observe_landings(RemoteObserver& observer) { landing_observers_.push_back(&observer); }

  hal::Peer self() const { return self_; }
  Cycles last_active() const override { return std::max(CommandUnit::last_active(), last_landing_); }

 private:
  /// A command, from its start until it has taken effect.
  struct Flight {
    std::uint64_t command;
    hal::Site site;
    hal::Peer peer;
    std::array<hal::SemaphoreCount, hal::kMostArrivals> arrivals;
    StridedRange source;  ///< Of width 0 if it only signals.
    StridedRange destination;
    Cycles begins;
    Bytes asked{};
    unsigned under_way = 0;  ///< Chunks that have yet to be written.
    Cycles written{};
    bool finished = false;
  };

  struct Chunk {
    Flight* flight;  ///< Null once it has arrived, or has been dropped.
    StridedRange destination;
    BufferPool::Buffer data{};
    MemoryPort::Ticket ticket{};
    RealBytes real{};
    Cycles left = Cycles::max();
    Flight* ends = nullptr;  ///< Its flight, if it is the last.
  };

  std::optional<std::string> decode(Command& command) const override;
  std::optional<std::string> check_peer(const hal::RemoteCommand& remote) const;
  bool depends(const Command& /*next*/, const Command& /*running*/) const override { return false; }
  State work(Cycles now) override;
  void drop_work() override;
  double load(const UnitRecord& /*record*/, Cycles /*end*/) const override { return 0; }

  void on_sent(std::uint64_t tag, Cycles at) override;
  Cycles on_arrived(std::uint64_t tag, Cycles now) override;

  bool accept_command(Cycles now);
  bool read_chunk(Cycles now);
  bool send_chunk();
  bool retire_chunk(Cycles now);
  bool land(Cycles now);
  bool overtakes(std::list<Flight>::const_iterator flight) const;
  Chunk& chunk(std::uint64_t number) { return chunks_[number - first_]; }
  std::uint64_t next_number() const { return first_ + chunks_.size(); }

  RemoteCores& cores_;
  hal::Peer self_;
  Cycles startup_;
  Bytes message_;
  Bytes window_;
  std::list<Flight> flights_;
  std::list<Flight>::iterator reading_ = flights_.end();

  // Chunks are numbered in order. Those from `first_` are kept, from `leaving_` have yet to leave, and from `unread_`
  // have yet to be handed to the fabric.
  std::deque<Chunk> chunks_;
  std::uint64_t first_ = 0;
  std::uint64_t leaving_ = 0;
  std::uint64_t unread_ = 0;
  Bytes held_;
  Cycles last_landing_;
  Probe* communicating_probe_ = &declare_probe({"communicating", ProbeKind::kNumber, 1});
  std::vector<RemoteObserver*> landing_observers_;
};

}  // namespace systole
