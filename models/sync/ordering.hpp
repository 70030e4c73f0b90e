#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <systole/hal/queue_registers.hpp>
#include <systole/sync/knowledge.hpp>
#include <vector>

namespace systole {

/// What must happen before what in one core, under any timing.
///
/// Agent 0 is the CPU that issues all commands; each of its submits and signals ends one of its steps. The other agents
/// are units, whose steps are their commands. A wait orders only those signals without which its goal cannot be
/// reached: if another unit's signal could have done instead, it orders nothing, however the timing fell out.
class Ordering {
 public:
  static constexpr std::size_t kCpu = 0;

  explicit Ordering(std::size_t units) : agents_(units + 1) {}

  void submitted(std::size_t unit, const hal::Sync& sync);
  void started(std::size_t unit);
  void finished(std::size_t unit);

  /// Adds an agent whose steps are the commands that one queue of another core sends here. `known` is what the sender
  /// knew when the command started, and then when it finished.
  void add_peer() { agents_.emplace_back(); }
  void peer_started(std::size_t peer, const hal::Sync& arrivals, const Knowledge& known);
  void peer_landed(std::size_t peer, const Knowledge& known);

  void cpu_signalled(hal::SemaphoreCount amount);
  void cpu_waited_for(hal::SemaphoreCount goal) { acquire(goal, agents_[kCpu].at_start); }

  /// The CPU has read how far the unit has got.
  void cpu_polled(std::size_t unit) { agents_[kCpu].at_start.learn(agents_[unit].at_finish); }

  /// The step that the agent began last, counting from 0, and what was over before it began.
  std::uint64_t step_of(std::size_t agent) const;
  const Knowledge& known_to(std::size_t agent) const { return agents_[agent].at_start; }

  /// What was over when the unit last finished a command.
  const Knowledge& known_after(std::size_t unit) const { return agents_[unit].at_finish; }

 private:
  struct Step {
    std::size_t agent;
    std::uint64_t index;

    bool precedes(const Knowledge& known) const { return known.of(agent) > index; }
  };

  struct Pending {
    hal::Sync sync;
    Knowledge known;  ///< When it was submitted; once it has started, when it started.
  };

  struct Agent {
    std::deque<Pending> queue;
    std::size_t running = 0;
    std::uint64_t done = 0;
    Knowledge at_start;
    Knowledge at_finish;
  };

  struct Signal {
    std::uint64_t step;
    std::uint64_t total;  ///< Of this agent's signals to this semaphore, up to and including this one.
    Knowledge known;
  };

  using Signals = std::vector<Signal>;
  using Values = std::map<unsigned, std::uint64_t>;

  void send(std::size_t agent, hal::SemaphoreCount amount);
  void acquire(hal::SemaphoreCount goal, Knowledge& known) const;
  bool reachable_without(hal::SemaphoreCount goal, Step withheld) const;
  std::uint64_t& value_without(unsigned semaphore, Step withheld, Values& values) const;
  bool finishes_without(const Agent& agent, std::size_t position, Step withheld, Values& values) const;

  std::vector<Agent> agents_;
  std::map<unsigned, std::map<std::size_t, Signals>> sent_;  ///< By semaphore, then by sender.
};

}  // namespace systole
