#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <systole/common/units.hpp>
#include <systole/dram/dram_config.hpp>
#include <systole/dram/slots.hpp>

// The parts of a channel. Their times are working times: see Refresh.
namespace systole::dram {

/// All channels pause together at the end of each tREFI. Everything else is timed on a working clock that stands still
/// meanwhile, so refresh costs a request two conversions however many pauses it spans.
class Refresh {
 public:
  struct Moment {
    Picoseconds now;
    Picoseconds refreshed;  ///< When the latest refresh closed all rows.
  };

  explicit Refresh(const DramConfig& config)
      : period_(config.t_rfc > 0_ps ? config.t_refi : Picoseconds::max()),
        pause_(config.t_rfc > 0_ps ? config.t_rp + config.t_rfc + config.t_rcd : 0_ps),
        work_(period_ - pause_) {}

  Moment working(Picoseconds real) const {
    const std::uint64_t periods = real.count() / period_.count();
    const Picoseconds into = real - period_ * periods;
    const Picoseconds start = work_ * periods;
    return into < work_ ? Moment{start + into, start} : Moment{start + work_, start + work_};
  }

  std::uint64_t pauses_before(Picoseconds end) const { return end > 0_ps ? (end.count() - 1) / work_.count() : 0; }
  Picoseconds real_start(Picoseconds start) const { return start + pause_ * (start.count() / work_.count()); }
  Picoseconds real_end(Picoseconds end) const { return end + pause_ * pauses_before(end); }

 private:
  Picoseconds period_;
  Picoseconds pause_;
  Picoseconds work_;
};

/// The time of one burst on a channel, with 32 bits below the picosecond so that rounding does not add up.
class BurstTime {
 public:
  /// The fraction that a bus starts with, so that its totals are rounded up.
  static constexpr std::uint32_t kRoundUp = ~std::uint32_t{0};

  explicit BurstTime(const DramConfig& config) {
    const Uint128 scaled = (Uint128{config.burst.count()} * config.channels * kPicosecondsPerSecond) << 32U;
    const Uint128 time = (scaled + config.bandwidth.count() - 1) / config.bandwidth.count();
    whole_ = static_cast<std::uint64_t>(time >> 32U);
    fraction_ = static_cast<std::uint32_t>(time);
  }

  /// Rounded down.
  Picoseconds of(std::uint64_t bursts) const {
    std::uint32_t none = 0;
    return of(bursts, none);
  }

  Picoseconds of(std::uint64_t bursts, std::uint32_t& carry) const {
    const Uint128 rest = Uint128{bursts} * fraction_ + carry;
    carry = static_cast<std::uint32_t>(rest);
    return Picoseconds{bursts * whole_ + static_cast<std::uint64_t>(rest >> 32U)};
  }

 private:
  std::uint64_t whole_;
  std::uint32_t fraction_;
};

/// Counts a channel's turnarounds. Bursts of each direction are grouped in batches, and while both directions have work
/// outstanding their batches alternate. Each pair costs one turnaround, charged to whichever came second.
class Batches {
 public:
  /// The turnarounds that these bursts add.
  std::uint64_t add(Picoseconds now, Direction direction, std::uint64_t bursts, unsigned batch) {
    Side& own = side(direction);
    Side& other = side(direction == Direction::kRead ? Direction::kWrite : Direction::kRead);
    if (now > other.until) {
      other.unpaired = 0;
    }
    if (now > own.until) {
      own.unpaired = 0;
      if (now > other.until) {
        own.room = other.room = 0;
      }
    }
    if (bursts <= own.room) {
      own.room -= bursts;
      return 0;
    }
    const std::uint64_t started = (bursts - own.room - 1) / batch + 1;
    const std::uint64_t paired = std::min(started, other.unpaired);
    own.room += started * batch - bursts;
    own.unpaired += started - paired;
    other.unpaired -= paired;
    return paired;
  }

  void outstanding_until(Direction direction, Picoseconds time) {
    side(direction).until = std::max(side(direction).until, time);
  }

 private:
  struct Side {
    Picoseconds until;
    std::uint64_t room = 0;  ///< In the latest batch.
    std::uint64_t unpaired = 0;
  };

  Side& side(Direction direction) { return sides_[static_cast<std::size_t>(direction)]; }

  std::array<Side, 2> sides_{};
};

struct Bank {
  static constexpr std::uint64_t kClosed = ~std::uint64_t{0};

  std::uint64_t row = kClosed;
  Picoseconds ready;     ///< For the next burst of the open row.
  Picoseconds closable;  ///< For a precharge.
};

struct Channel {
  Batches batches;
  std::uint32_t carry = BurstTime::kRoundUp;
  unsigned queue_head = 0;
  Slots bus;
};

}  // namespace systole::dram
