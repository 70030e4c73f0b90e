#include <systole/common/active_unit.hpp>

namespace systole {

ActiveUnit::ActiveUnit(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency,
                       SharedClock clock, const PortConfig& port_config, std::initializer_list<State> stalls)
    : Unit(name, kind, frequency, std::move(clock)),
      bank_(this->clock()),
      registers("registers", bank_),
      memory("memory"),
      irq("irq"),
      reset("reset"),
      alarm_(this->clock(), [this](Cycles now) { wake(now); }),
      port_(memory, this->clock(), alarm_, port_config),
      irq_driver_(irq),
      account_(Unit::probes(), stalls) {
  bank_.computed(hal::unit::kStatus, [this](std::size_t) {
    status_read();
    return full_status();
  });
  bank_.stored(hal::unit::kIrqEnable, {&irq_enable_, 1}, [this](std::uint64_t, Cycles) { update_irq(); });
  bank_.computed(
      hal::unit::kCycles, [this](std::size_t i) { return cycles_before(this->clock().now())[i].second.count(); },
      account_.before({}).size());
  bank_.computed(hal::unit::kCounters,
                 [this](std::size_t i) { return i < counters().size() ? counters()[i].read() : 0; });

  declare_counter("read_bytes", [this] { return port_.moved(Direction::kRead).count(); });
  declare_counter("write_bytes", [this] { return port_.moved(Direction::kWrite).count(); });
}

void ActiveUnit::end_of_elaboration() {
  if (reset.size() > 0) {
    on_change(reset, "follow_reset", [this] { follow_reset(); });
  }
}

void ActiveUnit::wake(Cycles now) {
  if (stopped()) {
    return;
  }
  port_.advance();
  const State next = step(now);
  account_.enter(fault() ? State::kFault : next, now);
  update_irq();
}

void ActiveUnit::fail(Diagnosis diagnosis) {
  set_fault(std::move(diagnosis));
  alarm_.cancel();
  account_.enter(State::kFault, clock().now());
  update_irq();
}

void ActiveUnit::follow_reset() {
  in_reset_ = reset.size() > 0 && reset->read();
  if (in_reset_) {
    port_.clear();
    clear();
    clear_fault();
    alarm_.cancel();
    irq_enable_ = 0;
    account_.enter(State::kIdle, clock().now());
    update_irq();
  }
}

}  // namespace systole
