#pragma once

#include <functional>
#include <memory>
#include <systemc>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

class Alarm;
class WakeupQueue;

/// The most that a latency in a config may be, so that sums of cycles cannot overflow.
inline constexpr Cycles kLongestDelay{1ULL << 40U};

/// A clock that does not tick. It converts between cycles and SystemC's time, and wakes the units that share it in the
/// cycles they ask for. Within a cycle they run in the order they were built, so who wins a tie for a memory never
/// depends on SystemC's order of processes.
class CycleClock : public sc_core::sc_module {
 public:
  CycleClock(const sc_core::sc_module_name& name, Frequency frequency);
  ~CycleClock() override;

  Frequency frequency() const { return frequency_; }

  /// The first cycle that starts at or after the simulation's time, plus `delay`.
  Cycles now(const sc_core::sc_time& delay) const {
    return running_ && delay.value() == 0 ? running_cycle_ : cycle_after(delay);
  }
  Cycles now() const { return running_ ? running_cycle_ : cycle_after(sc_core::SC_ZERO_TIME); }

  /// From the simulation's time to the start of a cycle; zero if that is past.
  sc_core::sc_time until(Cycles cycle) const;

  sc_core::sc_time duration(Cycles cycles) const;

  /// The last cycle that SystemC's 64-bit time can hold, with room to spare.
  Cycles horizon() const;

  /// Wakes no one ever again.
  void halt();

 private:
  friend class Alarm;
  using SC_CURRENT_USER_MODULE = CycleClock;

  /// SystemC's ticks and cycles in equal times, as a reduced fraction.
  struct Ratio {
    std::uint64_t ticks = 0;
    std::uint64_t cycles = 0;
  };

  void end_of_elaboration() override { ratio(); }
  const Ratio& ratio() const {
    if (ratio_.ticks == 0) {
      find_ratio();
    }
    return ratio_;
  }
  void find_ratio() const;
  Cycles cycle_after(const sc_core::sc_time& delay) const;
  void schedule(Cycles at, std::uint32_t alarm);
  bool stale(Cycles at, std::uint32_t alarm) const;
  void notify_next();
  void run();

  Frequency frequency_;
  mutable Ratio ratio_;  ///< Found late: until elaboration ends the host may still set the time resolution.
  std::vector<Alarm*> alarms_;
  std::unique_ptr<WakeupQueue> wakeups_;
  sc_core::sc_event next_;
  Cycles running_cycle_;
  bool running_ = false;
  bool halted_ = false;
};

/// Units that contend for a memory should share one clock. A unit given none makes its own.
using SharedClock = std::shared_ptr<CycleClock>;

/// For a module's constructor: the clock it was given, or else a new one as its child.
SharedClock shared_or_own(SharedClock given, Frequency frequency, const char* module_name);

/// Calls a state machine in the earliest cycle that it has asked for. Each call must ask anew for all it still awaits.
class Alarm {
 public:
  Alarm(CycleClock& clock, std::function<void(Cycles)> action);
  ~Alarm();
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

  void wake_at(Cycles cycle) {
    if (cycle < due_) {
      due_ = cycle;
      clock_.schedule(cycle, index_);
    }
  }

  void wake_now() { wake_at(clock_.now()); }
  void cancel();

 private:
  friend class CycleClock;

  CycleClock& clock_;
  std::function<void(Cycles)> action_;
  std::uint32_t index_;
  Cycles due_ = Cycles::max();
};

}  // namespace systole
