#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/sync/semaphore_block.hpp>

namespace systole {

SemaphoreBlock::SemaphoreBlock(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Unit(name, "sync", config.clock, std::move(clock)),
      bank_(this->clock()),
      registers("registers", bank_),
      irq("irq"),
      reset("reset"),
      alarm_(this->clock(), [this](Cycles now) { deliver(now); }),
      irq_driver_(irq) {
  require(config.count >= 1 && config.count <= hal::semaphores::kMost, this->name(), "count must be from 1 to 4096");
  values_.resize(config.count);
  bank_.constant(hal::semaphores::kCount, config.count);
  bank_.computed(
      hal::semaphores::kValue, [this](std::size_t i) { return read_value(static_cast<unsigned>(i)); }, config.count);
  bank_.action(hal::semaphores::kSignal, [this](std::uint64_t word, Cycles at) { post({word}, at); });
  bank_.stored(hal::semaphores::kWatch, {&watch_, 1}, [this](std::uint64_t word, Cycles) {
    if (in_reset_ || !exists({word})) {
      watch_ = 0;
    }
    update_irq();
  });
  declare_counter("signals", [this] { return signals_; });
  declare_probe({"busy", ProbeKind::kNumber, 1});
  on_change(reset, "follow_reset", [this] { follow_reset(); });
}

ProbeSet& SemaphoreBlock::probes() {
  while (value_probes_.size() < values_.size()) {
    value_probes_.push_back(&declare_probe({fmt::format("value{}", value_probes_.size()), ProbeKind::kNumber, 48}));
  }
  return Unit::probes();
}

std::vector<std::pair<State, Cycles>> SemaphoreBlock::cycles_before(Cycles end) const {
  return {{State::kBusy, {}}, {State::kIdle, end}};
}

std::uint64_t SemaphoreBlock::read_value(unsigned semaphore) const {
  const hal::SemaphoreCount watch{watch_};
  const bool watching = watch.count() != 0 && watch.semaphore() == semaphore;
  for (SemaphoreObserver* observer : observers_) {
    if (!watching || !watched()) {
      observer->on_register_wait(watching ? watch : hal::SemaphoreCount::of(semaphore, values_[semaphore]));
    }
  }
  return values_[semaphore];
}

bool SemaphoreBlock::exists(hal::SemaphoreCount use) {
  if (use.semaphore() >= count()) {
    set_fault({fmt::format("a register write names semaphore {}, but there are {}", use.semaphore(), count())});
  }
  return use.semaphore() < count();
}

void SemaphoreBlock::post(hal::SemaphoreCount amount, Cycles at) {
  if (!in_reset_ && exists(amount)) {
    for (SemaphoreObserver* observer : observers_) {
      observer->on_register_signal(amount);
    }
    posted_.emplace(at, amount);
    deliver(clock().now());
  }
}

void SemaphoreBlock::deliver(Cycles now) {
  while (!posted_.empty() && posted_.begin()->first <= now) {
    signal(posted_.extract(posted_.begin()).mapped());
  }
  if (!posted_.empty()) {
    alarm_.wake_at(posted_.begin()->first);
  }
}

void SemaphoreBlock::signal(hal::SemaphoreCount amount) {
  if (in_reset_) {
    return;
  }
  const unsigned semaphore = amount.semaphore();
  values_[semaphore] += amount.count();
  ++signals_;
  if (!value_probes_.empty()) {
    value_probes_[semaphore]->set(clock().now(), values_[semaphore]);
  }
  std::erase_if(waiters_, [&](const Waiter& waiter) {
    const bool reached = waiter.goal.semaphore() == semaphore && waiter.goal.count() <= values_[semaphore];
    if (reached) {
      waiter.alarm->wake_now();
    }
    return reached;
  });
  update_irq();
}

void SemaphoreBlock::wake_on(hal::SemaphoreCount goal, Alarm& alarm) {
  const auto known = std::ranges::find(waiters_, &alarm, &Waiter::alarm);
  if (known == waiters_.end()) {
    waiters_.push_back({goal, &alarm});
  } else {
    known->goal = goal;
  }
}

std::optional<hal::SemaphoreCount> SemaphoreBlock::watched() const {
  const hal::SemaphoreCount goal{watch_};
  return values_[goal.semaphore()] < goal.count() ? std::optional(goal) : std::nullopt;
}

void SemaphoreBlock::update_irq() { irq_driver_.set(hal::SemaphoreCount{watch_}.count() != 0 && !watched()); }

void SemaphoreBlock::follow_reset() {
  in_reset_ = reset.size() > 0 && reset->read();
  if (in_reset_) {
    std::ranges::fill(values_, 0);
    for (const Probe* probe : value_probes_) {
      probe->set(clock().now(), 0);
    }
    posted_.clear();
    alarm_.cancel();
    watch_ = 0;
    clear_fault();
    update_irq();
  }
}

}  // namespace systole
