#pragma once

#include <systemc>
#include <systole/common/cycle_clock.hpp>
#include <systole/hal/semaphore_registers.hpp>

namespace systole {

/// The wires between a unit's queue and a block of semaphores. Indices are below count().
class SemaphoreInterface : public virtual sc_core::sc_interface {
 public:
  virtual unsigned count() const = 0;
  virtual std::uint64_t value(unsigned semaphore) const = 0;
  virtual void signal(hal::SemaphoreCount amount) = 0;

  /// Wakes the alarm once, when the goal is reached. A later call for the same alarm replaces this one.
  virtual void wake_on(hal::SemaphoreCount goal, Alarm& alarm) = 0;
};

using SemaphorePort = sc_core::sc_port<SemaphoreInterface, 1, sc_core::SC_ZERO_OR_MORE_BOUND>;

}  // namespace systole
