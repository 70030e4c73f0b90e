#pragma once

#include <systole/common/command.hpp>
#include <vector>

namespace systole {

/// Tells firmware that will never end from firmware that takes long. Progress is a finished command whose operands no
/// earlier one had; all else that scalar cores do is work, weighed roughly by what it costs the host. It counts no
/// time, so it gives the same verdict on every host, with or without values.
class Watchdog : public CommandObserver {
 public:
  static constexpr std::uint64_t kLimit = 1U << 28U;

  // An instruction weighs 1.
  static constexpr std::uint64_t kWake = 24;  ///< For an access to the bus, or a cycle spent in step.
  static constexpr std::uint64_t kPrint = 2048;

  /// Each chip may do as much work without progress.
  explicit Watchdog(unsigned chips = 1) : limit_(kLimit * chips) {}

  void charge(std::uint64_t work) { work_ += work; }
  bool expired() const { return work_ > limit_; }

  void on_submitted(std::string_view /*unit*/, const Command& /*command*/) override {}
  void on_started(std::string_view /*unit*/, const Command& /*command*/) override {}
  void on_finished(std::string_view unit, const Command& command, Cycles at) override;

 private:
  static constexpr unsigned kHashBits = 24;

  std::uint64_t limit_;
  std::uint64_t work_ = 0;
  std::vector<bool> seen_ = std::vector<bool>(1U << kHashBits);  ///< By hash. A collision only misses one progress.
};

}  // namespace systole
