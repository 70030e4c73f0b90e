#pragma once

#include <systole/hal/firmware.hpp>

namespace systole::hal {

/// Orders the commands of a core's units by the buffers that they touch.
///
/// Each unit has one semaphore, which no other signals. Operations are numbered as they are issued, and a command lifts
/// its unit's semaphore to its number. A unit finishes in order, so a wait for a number means the same whichever unit
/// is quickest. Commands wait only for earlier ones, so no queue depth can deadlock them.
class Scheduler {
 public:
  static constexpr unsigned kMostUnits = 12;

  /// Bit n stands for unit n.
  using Units = uint32_t;

  /// Who last touched a buffer.
  struct History {
    Units writers = 0;
    Units readers = 0;  ///< Since that write.
    uint64_t written = 0;
    uint64_t read[kMostUnits];  ///< Only the readers' entries mean anything.
  };

  Scheduler(Allocator& allocator, unsigned units) : units_(units) {
    for (unsigned unit = 0; unit < units; ++unit) {
      const SemaphoreCount start = allocator.semaphore().all();
      first_semaphore_ = start.semaphore() - unit;
      issued_[unit] = start.count();
      number_ = number_ > start.count() ? number_ : start.count();
      awaited_[unit] = 0;
    }
  }

  /// An operation is begin(), then what it comes after, then a sync() for each of its commands, then what it did.
  void begin() {
    ++number_;
    needed_ = 0;
  }

  void after_writes(const History& buffer) {
    for (Units rest = buffer.writers; rest != 0; rest &= rest - 1) {
      need(lowest(rest), buffer.written);
    }
  }

  void after_reads(const History& buffer) {
    for (Units rest = buffer.readers; rest != 0; rest &= rest - 1) {
      need(lowest(rest), buffer.read[lowest(rest)]);
    }
  }

  /// A unit keeps its own commands in order, and need not wait twice for the same thing.
  Sync sync(unsigned unit) {
    Sync sync;
    unsigned used = 0;
    for (Units rest = needed_ & ~(1U << unit); rest != 0; rest &= rest - 1) {
      const unsigned other = lowest(rest);
      if ((awaited_[unit] >> other & 1U) != 0 && seen_[unit][other] >= needs_[other]) {
        continue;
      }
      awaited_[unit] |= 1U << other;
      seen_[unit][other] = needs_[other];
      if (used < kMostWaits) {
        sync.wait[used++] = goal(other, needs_[other]);
      } else {
        wait_for_oldest(sync, goal(other, needs_[other]));
      }
    }
    sync.signal[0] = goal(unit, number_ - issued_[unit]);
    issued_[unit] = number_;
    return sync;
  }

  void did_read(History& buffer, unsigned unit) const {
    buffer.readers |= 1U << unit;
    buffer.read[unit] = number_;
  }

  void did_write(History& buffer, Units units) const {
    buffer.writers = units;
    buffer.written = number_;
    buffer.readers = 0;
  }

  /// The scalar core itself waits for what the operation comes after.
  void wait_here() const {
    for (Units rest = needed_; rest != 0; rest &= rest - 1) {
      wait(goal(lowest(rest), needs_[lowest(rest)]));
    }
  }

  void drain() const {
    for (unsigned unit = 0; unit < units_; ++unit) {
      wait(goal(unit, issued_[unit]));
    }
  }

 private:
  static unsigned lowest(Units units) { return static_cast<unsigned>(__builtin_ctz(units)); }

  SemaphoreCount goal(unsigned unit, uint64_t number) const { return {number << 16U | (first_semaphore_ + unit)}; }

  void need(unsigned unit, uint64_t number) {
    if ((needed_ >> unit & 1U) == 0 || needs_[unit] < number) {
      needs_[unit] = number;
    }
    needed_ |= 1U << unit;
  }

  /// A command has room for only so many waits. The oldest is the likeliest to be over, so the scalar core takes it.
  static void wait_for_oldest(Sync& sync, SemaphoreCount oldest) {
    for (SemaphoreCount& kept : sync.wait) {
      if (kept.word < oldest.word) {
        const SemaphoreCount later = oldest;
        oldest = kept;
        kept = later;
      }
    }
    wait(oldest);
  }

  unsigned units_;
  unsigned first_semaphore_ = 0;
  uint64_t number_ = 0;
  Units needed_ = 0;
  uint64_t needs_[kMostUnits];
  uint64_t issued_[kMostUnits];
  Units awaited_[kMostUnits];  ///< Which entries of `seen_` mean anything; clearing them all would slow every launch.
  uint64_t seen_[kMostUnits][kMostUnits];
};

}  // namespace systole::hal
