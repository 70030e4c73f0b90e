#pragma once

#include <functional>
#include <map>
#include <systole/common/register_bank.hpp>
#include <systole/common/semaphore_interface.hpp>
#include <systole/common/sockets.hpp>
#include <systole/common/unit.hpp>
#include <vector>

namespace systole {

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
  bool exists(hal::SemaphoreCount use);
  void post(hal::SemaphoreCount amount, Cycles at);
  void deliver(Cycles now);
  void update_irq();
  void follow_reset();

  std::vector<std::uint64_t> values_;
  std::vector<Waiter> waiters_;
  std::multimap<Cycles, hal::SemaphoreCount> posted_;  ///< Signals from CPUs that run ahead of the simulation.
  std::uint64_t watch_ = 0;
  std::uint64_t signals_ = 0;
  bool in_reset_ = false;
  Alarm alarm_;
  InterruptDriver irq_driver_;
  std::vector<const Probe*> value_probes_;
};

}  // namespace systole
