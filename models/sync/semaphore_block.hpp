#pragma once

#include <functional>
#include <map>
#include <systole/common/register_bank.hpp>
#include <systole/common/semaphore_interface.hpp>
#include <systole/common/sockets.hpp>
#include <systole/common/unit.hpp>
#include <vector>

namespace systole {

/// Hears what a CPU does through the registers.
class SemaphoreObserver {
 public:
  virtual ~SemaphoreObserver() = default;
  virtual void on_register_signal(hal::SemaphoreCount amount) = 0;

  /// A read has shown that the goal is reached: the watched goal if there is one, else the value read.
  virtual void on_register_wait(hal::SemaphoreCount goal) = 0;
};

/// Counters that only go up. Units wait for them and signal them through their `semaphores` ports, in no time;
/// a CPU does so through the registers.
class SemaphoreBlock : public Unit, public SemaphoreInterface {
  RegisterBank bank_;

 public:
  struct Config {
    Frequency clock = 1_GHz;
    unsigned count = 32;
  };

  TargetSocket registers;
  OptionalOut<bool> irq;
  OptionalIn<bool> reset;  ///< Holds every semaphore at 0.

  SemaphoreBlock(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

  unsigned count() const override { return static_cast<unsigned>(values_.size()); }
  std::uint64_t value(unsigned semaphore) const override { return values_[semaphore]; }
  void signal(hal::SemaphoreCount amount) override;
  void wake_on(hal::SemaphoreCount goal, Alarm& alarm) override;

  /// The goal in the `watch` register, if it has yet to be reached.
  std::optional<hal::SemaphoreCount> watched() const;

  /// The observer must outlive the simulation.
  void observe(SemaphoreObserver& observer) { observers_.push_back(&observer); }

  std::vector<hal::Register> register_map() const { return bank_.registers(); }
  ProbeSet& probes() override;
  Cycles last_active() const override { return {}; }

 private:
  struct Waiter {
    hal::SemaphoreCount goal;
    Alarm* alarm;
  };

  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override;
  double load(const UnitRecord& /*record*/, Cycles /*end*/) const override { return 0; }
  std::uint64_t read_value(unsigned semaphore) const;
  bool exists(hal::SemaphoreCount use);
  void post(hal::SemaphoreCount amount, Cycles at);
  void deliver(Cycles now);
  void update_irq();
  void follow_reset();

  std::vector<std::uint64_t> values_;
  std::vector<Waiter> waiters_;
  std::vector<SemaphoreObserver*> observers_;
  std::multimap<Cycles, hal::SemaphoreCount> posted_;  ///< Signals from CPUs that run ahead of the simulation.
  std::uint64_t watch_ = 0;
  std::uint64_t signals_ = 0;
  bool in_reset_ = false;
  Alarm alarm_;
  InterruptDriver irq_driver_;
  std::vector<const Probe*> value_probes_;
};

}  // namespace systole
