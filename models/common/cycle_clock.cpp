#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <systole/common/cycle_clock.hpp>
#include <systole/common/errors.hpp>
#include <systole/common/wakeup_queue.hpp>

namespace systole {
namespace {

/// A pod's units do not fit the host's caches, and a unit's state lies after its alarm.
void prefetch_from(const void* alarm) {
  constexpr std::size_t kLine = 64;
  for (std::size_t offset = 0; offset < 8 * kLine; offset += kLine) {
    __builtin_prefetch(static_cast<const std::byte*>(alarm) + offset);
  }
}

}  // namespace

CycleClock::CycleClock(const sc_core::sc_module_name& name, Frequency frequency)
    : sc_module(name), frequency_(frequency), wakeups_(std::make_unique<WakeupQueue>()) {
  require(frequency > Frequency{} && frequency <= 1000_GHz, this->name(), "the clock must be from 1 Hz to 1 THz");
  SC_METHOD(run);
  sensitive << next_;
  dont_initialize();
}

CycleClock::~CycleClock() = default;

void CycleClock::find_ratio() const {
  const sc_core::sc_time resolution = sc_core::sc_get_time_resolution();
  const auto ticks_per_second = static_cast<std::uint64_t>(std::llround(1 / resolution.to_seconds()));
  if (ticks_per_second < frequency_.count()) {
    throw InputError(fmt::format("{}: a period of {} Hz is shorter than SystemC's time resolution, {}; set a finer one",
                                 name(), frequency_.count(), resolution.to_string()));
  }
  const std::uint64_t common = std::gcd(ticks_per_second, frequency_.count());
  ratio_ = {ticks_per_second / common, frequency_.count() / common};
}

Cycles CycleClock::cycle_after(const sc_core::sc_time& delay) const {
  const std::uint64_t ticks = simcontext()->time_stamp().value() + delay.value();
  return ticks == 0 ? Cycles{} : Cycles{scale_up(ticks, ratio().cycles, ratio().ticks)};
}

sc_core::sc_time CycleClock::until(Cycles cycle) const {
  const std::uint64_t then = scale_down(cycle.count(), ratio().ticks, ratio().cycles);
  const std::uint64_t stamp = simcontext()->time_stamp().value();
  return then > stamp ? sc_core::sc_time::from_value(then - stamp) : sc_core::SC_ZERO_TIME;
}

sc_core::sc_time CycleClock::duration(Cycles cycles) const {
  return sc_core::sc_time::from_value(scale_down(cycles.count(), ratio().ticks, ratio().cycles));
}

Cycles CycleClock::horizon() const { return Cycles{scale_down(1ULL << 62U, ratio().cycles, ratio().ticks)}; }

void CycleClock::halt() {
  halted_ = true;
  next_.cancel();
}

void CycleClock::schedule(Cycles at, std::uint32_t alarm) {
  wakeups_->push({at, alarm});
  if (!running_ && !halted_) {
    next_.notify(until(std::max(at, now())));
  }
}

bool CycleClock::stale(Cycles at, std::uint32_t alarm) const {
  return alarms_[alarm] == nullptr || alarms_[alarm]->due_ != at;
}

void CycleClock::notify_next() {
  if (running_ || halted_) {
    return;
  }
  while (!wakeups_->empty() && stale(wakeups_->top().at, wakeups_->top().number)) {
    wakeups_->pop();
  }
  next_.cancel();
  if (!wakeups_->empty()) {
    next_.notify(until(std::max(wakeups_->top().at, now())));
  }
}

void CycleClock::run() {
  const Cycles cycle = now();
  running_cycle_ = cycle;
  running_ = true;
  while (!wakeups_->empty() && !halted_) {
    const WakeupQueue::Entry wakeup = wakeups_->top();
    if (stale(wakeup.at, wakeup.number)) {
      wakeups_->pop();
    } else if (wakeup.at > cycle) {
      next_.notify(until(wakeup.at));
      break;
    } else {
      wakeups_->pop();
      Alarm& alarm = *alarms_[wakeup.number];
      alarm.due_ = Cycles::max();
      if (const WakeupQueue::Entry* next = wakeups_->upcoming()) {
        prefetch_from(alarms_[next->number]);
      }
      alarm.action_(cycle);
    }
  }
  running_ = false;
}

SharedClock shared_or_own(SharedClock given, Frequency frequency, const char* module_name) {
  require(!given || given->frequency() == frequency, module_name,
          "its config and its shared clock differ in frequency");
  return given ? std::move(given) : std::make_shared<CycleClock>("clock", frequency);
}

Alarm::Alarm(CycleClock& clock, std::function<void(Cycles)> action)
    : clock_(clock), action_(std::move(action)), index_(static_cast<std::uint32_t>(clock.alarms_.size())) {
  clock.alarms_.push_back(this);
}

Alarm::~Alarm() { clock_.alarms_[index_] = nullptr; }

void Alarm::cancel() {
  if (due_ != Cycles::max()) {
    due_ = Cycles::max();
    clock_.notify_next();
  }
}

}  // namespace systole
