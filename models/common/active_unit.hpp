#pragma once

#include <initializer_list>
#include <systole/common/memory_port.hpp>
#include <systole/common/register_bank.hpp>
#include <systole/common/sockets.hpp>
#include <systole/common/state_account.hpp>
#include <systole/common/unit.hpp>
#include <vector>

namespace systole {

/// A unit that works by itself: a state machine with registers, a memory port, an interrupt and a reset.
class ActiveUnit : public Unit {
  RegisterBank bank_;

 public:
  TargetSocket registers;
  InitiatorSocket memory;
  OptionalOut<bool> irq;
  OptionalIn<bool> reset;  ///< Drops all work, and any fault. Counters run on.

  std::vector<hal::Register> register_map() const { return bank_.registers(); }

  /// As RegisterBank::latch. The unit looks at these only when another register is written.
  std::uint64_t* latch(Address offset) { return bank_.latch(offset); }

  Cycles last_active() const override { return account_.since(); }

 protected:
  /// `stalls` are the states it can be in besides idle, busy and fault.
  ActiveUnit(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency, SharedClock clock,
             const PortConfig& port_config, std::initializer_list<State> stalls);

  /// Does all that can be done in this cycle, sets the alarm for what it awaits, and returns the state from here on.
  virtual State step(Cycles now) = 0;

  /// Drops all work.
  virtual void clear() = 0;

  /// The idle and room bits of the status register.
  virtual std::uint64_t status() const = 0;
  virtual void status_read() const {}

  /// Whether the interrupt is high on behalf of other units.
  virtual bool passes_interrupt() const { return false; }

  /// Stops the unit until it is reset.
  void fail(Diagnosis diagnosis);

  /// Whether it is stopped by a fault or held in reset.
  bool stopped() const { return in_reset_ || fault(); }

  void update_irq() { irq_driver_.set((full_status() & irq_enable_) != 0 || passes_interrupt()); }

  RegisterBank& bank() { return bank_; }
  MemoryPort& port() { return port_; }
  const MemoryPort& port() const { return port_; }
  Alarm& alarm() { return alarm_; }
  State state() const { return account_.state(); }

  /// For a unit that runs ahead of the simulation within one step.
  void enter(State next, Cycles at) { account_.enter(next, at); }

  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override { return account_.before(end); }
  void end_of_elaboration() override;

 private:
  std::uint64_t full_status() const { return status() | (fault() ? hal::unit::kFault : 0); }
  void wake(Cycles now);
  void follow_reset();

  Alarm alarm_;
  MemoryPort port_;
  InterruptDriver irq_driver_;
  std::uint64_t irq_enable_ = 0;
  bool in_reset_ = false;
  StateAccount account_;
};

}  // namespace systole
