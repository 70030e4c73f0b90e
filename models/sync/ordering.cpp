#include <systole/sync/ordering.hpp>

namespace systole {

void Ordering::submitted(std::size_t unit, const hal::Sync& sync) {
  Agent& cpu = agents_[kCpu];
  cpu.at_start.learn(kCpu, ++cpu.done);
  agents_[unit].queue.push_back({sync, cpu.at_start});
}

void Ordering::started(std::size_t unit) {
  Agent& agent = agents_[unit];
  Pending& command = agent.queue[agent.running];
  Knowledge known = agent.at_start;
  known.learn(command.known);
  for (const hal::SemaphoreCount goal : command.sync.wait) {
    acquire(goal, known);
  }
  command.known = known;
  agent.at_start = known;
  ++agent.running;
}

void Ordering::finished(std::size_t unit) {
  Agent& agent = agents_[unit];
  agent.at_finish.learn(agent.queue.front().known);
  agent.at_finish.learn(unit, ++agent.done);
  for (const hal::SemaphoreCount amount : agent.queue.front().sync.signal) {
    send(unit, amount);
  }
  agent.queue.pop_front();
  --agent.running;
}

void Ordering::peer_started(std::size_t peer, const hal::Sync& arrivals, const Knowledge& known) {
  Agent& agent = agents_[peer];
  agent.at_start = known;
  agent.queue.push_back({arrivals, known});
  ++agent.running;
}

void Ordering::peer_landed(std::size_t peer, const Knowledge& known) {
  agents_[peer].queue.front().known = known;
  finished(peer);
}

void Ordering::cpu_signalled(hal::SemaphoreCount amount) {
  Agent& cpu = agents_[kCpu];
  cpu.at_start.learn(kCpu, ++cpu.done);
  cpu.at_finish = cpu.at_start;
  send(kCpu, amount);
}

std::uint64_t Ordering::step_of(std::size_t agent) const {
  return agent == kCpu ? agents_[agent].done : agents_[agent].done + agents_[agent].running - 1;
}

void Ordering::send(std::size_t agent, hal::SemaphoreCount amount) {
  if (amount.count() != 0) {
    Signals& signals = sent_[amount.semaphore()][agent];
    const std::uint64_t before = signals.empty() ? 0 : signals.back().total;
    signals.push_back({agents_[agent].done - 1, before + amount.count(), agents_[agent].at_finish});
  }
}

void Ordering::acquire(hal::SemaphoreCount goal, Knowledge& known) const {
  const auto senders = sent_.find(goal.semaphore());
  if (goal.count() == 0 || senders == sent_.end()) {
    return;
  }
  for (const auto& [sender, signals] : senders->second) {
    const auto needed = [&, agent = sender](const Signal& signal) {
      const Step step{agent, signal.step};
      return step.precedes(known) || !reachable_without(goal, step);
    };
    // A sender's signals come in order, so those that the goal needs come first. Mostly that is all of them.
    const auto end = needed(signals.back()) ? signals.end() : std::ranges::partition_point(signals, needed);
    if (end != signals.begin()) {
      known.learn(std::prev(end)->known);
    }
  }
}

std::uint64_t& Ordering::value_without(unsigned semaphore, Step withheld, Values& values) const {
  const auto [value, fresh] = values.try_emplace(semaphore, 0);
  if (const auto senders = sent_.find(semaphore); fresh && senders != sent_.end()) {
    for (const auto& [sender, signals] : senders->second) {
      const auto end =
          std::ranges::partition_point(signals, [&](const Signal& signal) { return !withheld.precedes(signal.known); });
      value->second += end == signals.begin() ? 0 : std::prev(end)->total;
    }
  }
  return value->second;
}

bool Ordering::finishes_without(const Agent& agent, std::size_t position, Step withheld, Values& values) const {
  const Pending& command = agent.queue[position];
  if (withheld.precedes(agent.at_finish) || withheld.precedes(command.known)) {
    return false;
  }
  return position < agent.running || std::ranges::all_of(
                                         command.sync.wait,
                                         [&](hal::SemaphoreCount goal) {
                                           return goal.count() == 0 ||
                                                  value_without(goal.semaphore(), withheld, values) >= goal.count();
                                         });
}

/// Lets every queued command finish that could have, had the withheld step never ended.
bool Ordering::reachable_without(hal::SemaphoreCount goal, Step withheld) const {
  Values values;
  const std::uint64_t& value = value_without(goal.semaphore(), withheld, values);
  std::vector<std::size_t> finished(agents_.size());
  for (bool progress = true; progress && value < goal.count();) {
    progress = false;
    for (std::size_t unit = 0; unit < agents_.size(); ++unit) {
      const Agent& agent = agents_[unit];
      for (std::size_t& next = finished[unit];
           next < agent.queue.size() && finishes_without(agent, next, withheld, values); ++next) {
        for (const hal::SemaphoreCount amount : agent.queue[next].sync.signal) {
          value_without(amount.semaphore(), withheld, values) += amount.count();
        }
        progress = true;
      }
    }
  }
  return value >= goal.count();
}

}  // namespace systole
