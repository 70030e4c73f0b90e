#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <systole/common/cycle_clock.hpp>
#include <systole/common/port_config.hpp>
#include <systole/common/ring_queue.hpp>
#include <systole/common/sockets.hpp>
#include <vector>

namespace systole {

/// Carries all of a unit's memory traffic, without ever blocking the unit.
///
/// To direct addresses it sends strided chunks, at most one chunk ahead of its window. To all others it sends plain
/// bursts from threads spawned on demand, so that a foreign memory may wait, and its delay acts as latency.
/// Reads finish in order, and so do writes. The owner's alarm wakes it whenever one may have.
class MemoryPort {
 public:
  /// Names a transfer. The default one is always done.
  struct Ticket {
    Direction direction = Direction::kRead;
    std::uint64_t serial = 0;
  };

  struct Error {
    std::uint64_t command;
    std::string text;  ///< Like "read of 0x10 + 4 bytes: the target does not allow that".
    StridedRange range{};
    bool unknown_value = false;
  };

  MemoryPort(InitiatorSocket& socket, const CycleClock& clock, Alarm& owner, PortConfig config);
  ~MemoryPort();

  /// `data` is the range packed densely, or empty to move nothing, and stays valid until the transfer is done.
  /// So does `real`, which carries the known bytes of a transfer that has no data, along direct paths.
  Ticket read(const StridedRange& range, std::span<std::byte> data, std::uint64_t command, RealBytes* real = nullptr) {
    return begin(Direction::kRead, range, data, command, real);
  }
  Ticket write(const StridedRange& range, std::span<std::byte> data, std::uint64_t command, RealBytes* real = nullptr) {
    return begin(Direction::kWrite, range, data, command, real);
  }

  /// For a read that matters only once the next one is done, so that its own end need not wake the owner.
  void read_unawaited(const StridedRange& range, std::span<std::byte> data, std::uint64_t command) {
    begin(Direction::kRead, range, data, command, nullptr, false);
  }

  /// The owner calls this first whenever it wakes.
  void advance() {
    pump(Direction::kRead);
    pump(Direction::kWrite);
  }

  bool done(Ticket ticket) const { return ticket.serial <= lane(ticket.direction).finished; }

  /// After an error nothing more is sent or finishes.
  const std::optional<Error>& error() const { return error_; }

  /// Drops all transfers and any error. Bursts already out run on, but touch none of the owner's data.
  void clear();

  const PortConfig& config() const { return config_; }
  Bytes moved(Direction direction) const { return lane(direction).moved; }

  /// For bytes that the owner has moved by a shorter way.
  void count_moved(Direction direction, Bytes size) { lane(direction).moved += size; }

 private:
  struct Transfer {
    StridedRange range;
    std::byte* data;
    std::uint64_t command;
    Bytes sent;
    RealBytes* real;
    bool awaited;
  };

  struct Flight {
    Cycles done;  ///< No sooner; for a burst, once it is answered.
    Bytes size;
    bool answered;
    bool ends_transfer;
    bool awaited;  ///< It ends a transfer that is.
  };

  class Burster;

  struct Lane {
    RingQueue<Transfer> waiting;
    RingQueue<Flight> flights;
    std::vector<std::unique_ptr<Burster>> bursters;
    Bytes in_flight;
    Bytes moved;
    std::uint64_t landed = 0;  ///< The number of the first flight.
    std::uint64_t begun = 0;
    std::uint64_t finished = 0;
    std::uint64_t port_free = 0;  ///< In byte times at the port's bandwidth, since cycle 0.
  };

  Lane& lane(Direction direction) { return lanes_[static_cast<std::size_t>(direction)]; }
  const Lane& lane(Direction direction) const { return lanes_[static_cast<std::size_t>(direction)]; }

  Ticket begin(Direction direction, const StridedRange& range, std::span<std::byte> data, std::uint64_t command,
               RealBytes* real, bool awaited = true);
  void pump(Direction direction) {
    if (lane(direction).begun != lane(direction).finished) {
      move_on(direction);
    }
  }
  void move_on(Direction direction);
  void wake_for_flights(Lane& lane);
  bool goes_direct(const Transfer& transfer) const;
  bool send_chunk(Direction direction, Cycles now);
  bool send_burst(Direction direction, Cycles now);
  Flight& depart(Lane& lane, Bytes size, Cycles now);
  void check(const tlm::tlm_generic_payload& payload, const StridedRange& range, std::uint64_t command);

  InitiatorSocket& socket_;
  const CycleClock& clock_;
  Alarm& owner_;
  PortConfig config_;
  std::array<Lane, 2> lanes_;
  tlm::tlm_generic_payload chunk_payload_;
  ChunkExtension* chunk_;  ///< Owned by the payload.
  std::optional<Error> error_;
};

}  // namespace systole
