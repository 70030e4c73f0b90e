#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <systole/common/units.hpp>
#include <systole/hal/semaphore_registers.hpp>

namespace systole {

/// Who lately signalled one core's semaphores.
class SignalLog {
 public:
  /// The last busy slice of the command that signalled.
  struct Sender {
    std::uint32_t track = 0;
    Cycles from{};
    Cycles to{};
  };

  struct Signal {
    unsigned semaphore;
    std::uint64_t before;
    std::uint64_t after;
    Sender sender;
    Cycles at;
  };

  void add(const Signal& signal) {
    std::deque<Signal>& signals = by_semaphore_[signal.semaphore];
    if (signals.size() == kKept) {
      signals.pop_front();
    }
    latest_ = signals.emplace_back(signal);
  }

  /// The one with which its semaphore reached the goal.
  std::optional<Signal> reaching(hal::SemaphoreCount goal) {
    const std::deque<Signal>& signals = by_semaphore_[goal.semaphore()];
    const auto found = std::ranges::lower_bound(signals, goal.count(), {}, &Signal::after);
    return found != signals.end() && found->before < goal.count() ? std::optional(*found) : std::nullopt;
  }

  const std::optional<Signal>& latest() const { return latest_; }

 private:
  /// For each semaphore. A wait for an older one was over long before it began.
  static constexpr std::size_t kKept = 256;

  std::map<unsigned, std::deque<Signal>> by_semaphore_;
  std::optional<Signal> latest_;
};

}  // namespace systole
