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
      for (unsigned other = 0; other < units; ++other) {
        seen_[unit][other] = 0;
      }
      seen_[unit][unit] = ~uint64_t{0};
    }
  }

  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// An operation is begin(), then what it comes after, then a sync() for each of its commands, then what it did.
  void begin() {
    ++number_;
    needed_ = 0;
    needs_end_ = needs_;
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
  [[gnu::always_inline]] Sync sync(unsigned unit) {
    Sync sync;
    SemaphoreCount* free = sync.wait;
    uint64_t* const seen = seen_[unit];
    for (const Need* need = needs_; need != needs_end_; ++need) {
      if (seen[need->unit] >= need->goal.word) {
        continue;
      }
      seen[need->unit] = need->goal.word;
      if (free != sync.wait + kMostWaits) {
        *free++ = need->goal;
      } else {
        wait_for_oldest(sync, need->goal);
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
    for (const Need* need = needs_; need != needs_end_; ++need) {
      wait(need->goal);
    }
  }

  void drain() const {
    for (unsigned unit = 0; unit < units_; ++unit) {
      wait(goal(unit, issued_[unit]));
    }
  }

 private:
  struct Need {
    uint64_t unit;
    SemaphoreCount goal;
  };

  static unsigned lowest(Units units) { return static_cast<unsigned>(__builtin_ctz(units)); }

  SemaphoreCount goal(uint64_t unit, uint64_t number) const { return {number << 16U | (first_semaphore_ + unit)}; }

  void need(uint64_t unit, uint64_t number) {
    const SemaphoreCount its = goal(unit, number);
    if ((needed_ >> unit & 1U) == 0) {
      needed_ |= 1U << unit;
      need_of_[unit] = needs_end_;
      *needs_end_++ = {unit, its};
    } else if (need_of_[unit]->goal.word < its.word) {
      need_of_[unit]->goal = its;
    }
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
  Need needs_[kMostUnits];
  Need* needs_end_ = needs_;
  Need* need_of_[kMostUnits];  ///< For the units in `needed_`.
  uint64_t issued_[kMostUnits];
  uint64_t seen_[kMostUnits][kMostUnits];  ///< The last goal that one unit has awaited of another, as its word.
};

}  // namespace systole::hal
