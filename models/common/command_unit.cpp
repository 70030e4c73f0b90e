#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <new>
#include <systole/common/command_unit.hpp>
#include <systole/common/errors.hpp>

namespace systole {
namespace {

template <class A, class B>
bool overlap(const A& some, const B& others) {
  return std::ranges::any_of(some, [&](const StridedRange& one) {
    return std::ranges::any_of(others,
                               [&](const StridedRange& other) { return shared_address(one, other).has_value(); });
  });
}

}  // namespace

CommandUnit::CommandUnit(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency,
                         SharedClock clock, const PortConfig& port_config, const QueueConfig& queue,
                         std::initializer_list<State> stalls)
    : ActiveUnit(name, kind, frequency, std::move(clock), port_config, stalls),
      semaphores("semaphores"),
      depth_(queue.depth),
      depth_probe_(declare_probe({"queue_depth", ProbeKind::kNumber, 16})) {
  require(depth_ >= 1 && depth_ <= 4096, this->name(), "queue_depth must be from 1 to 4096");
  bank().constant(hal::queue::kDepth, depth_);
  bank().computed(hal::queue::kPending, [this](std::size_t) { return polled(commands_.size()); });
  bank().computed(hal::queue::kRoom, [this](std::size_t) { return commands_.size() < depth_ || fault() ? 1U : 0U; });
  bank().computed(hal::queue::kCompleted, [this](std::size_t) { return polled(completed_ - completed_at_reset_); });
  bank().action(hal::queue::kSubmit, [this](std::uint64_t, Cycles at) { submit(at); });
  bank().stored(hal::queue::kSite, {&header_.site, 1});
  bank().stored(hal::queue::kWait, header_.waits);
  bank().stored(hal::queue::kSignal, header_.signals);
  for (const hal::Register& field : queue.fields) {
    bank().stored(field, std::span(descriptor_).subspan((field.offset - hal::queue::kDescriptor) / 8));
  }
  declare_counter("commands", [this] { return completed_; });
}

std::uint64_t CommandUnit::status() const {
  return (commands_.empty() ? hal::unit::kIdle : 0) | (commands_.size() < depth_ ? hal::unit::kRoom : 0);
}

std::uint64_t CommandUnit::polled(std::uint64_t value) const {
  for (CommandObserver* observer : observers_) {
    observer->on_polled(name());
  }
  return value;
}

void CommandUnit::status_read() const {
  if (commands_.empty()) {
    polled(0);
  }
}

void CommandUnit::submit(Cycles at) {
  if (stopped()) {
    return;
  }
  Command command{.id = next_id_++, .site = std::bit_cast<hal::Site>(header_.site), .words = descriptor_};
  command.submitted = at;
  std::ranges::transform(header_.waits, command.sync.wait, [](auto word) { return hal::SemaphoreCount{word}; });
  std::ranges::transform(header_.signals, command.sync.signal, [](auto word) { return hal::SemaphoreCount{word}; });
  header_ = {};

  std::optional<std::string> problem = decode(command);
  if (!problem) {
    problem = check_semaphores(command.sync);
  }
  if (!problem && commands_.size() == depth_) {
    problem = fmt::format("the queue already holds its {} commands; wait for `room`", depth_);
  }
  if (problem) {
    fail({fmt::format("command {}: {}", command.id, *problem), command.site});
    return;
  }
  commands_.push_back(std::move(command));
  depth_probe_.set(clock().now(), commands_.size());
  for (CommandObserver* observer : observers_) {
    observer->on_submitted(name(), commands_.back());
  }
  update_irq();
  if (commands_.size() == running_ + 1) {
    alarm().wake_at(at);
  }
}

std::optional<std::string> CommandUnit::check_semaphores(const hal::Sync& sync) const {
  const unsigned count = semaphores.size() > 0 ? semaphores->count() : 0;
  using Uses = std::span<const hal::SemaphoreCount>;
  for (const Uses uses : {Uses(sync.wait), Uses(sync.signal)}) {
    for (const hal::SemaphoreCount use : uses) {
      if (use.count() != 0 && use.semaphore() >= count) {
        return fmt::format("it names semaphore {}, but the unit has {}", use.semaphore(), count);
      }
    }
  }
  return std::nullopt;
}

const hal::SemaphoreCount* CommandUnit::unmet_wait(const Command& command) const {
  for (const hal::SemaphoreCount& goal : command.sync.wait) {
    if (goal.count() != 0 && semaphores->value(goal.semaphore()) < goal.count()) {
      return &goal;
    }
  }
  return nullptr;
}

bool CommandUnit::depends(const Command& next, const Command& running) const {
  return overlap(next.reads, running.writes) || overlap(next.writes, running.writes) ||
         overlap(next.writes, running.reads);
}

const Command* CommandUnit::take(Cycles now) {
  blocked_ = State::kIdle;
  if (running_ == commands_.size()) {
    return nullptr;
  }
  Command& next = commands_[running_];
  if (next.submitted > now) {
    alarm().wake_at(next.submitted);
    return nullptr;
  }
  if (const hal::SemaphoreCount* goal = unmet_wait(next)) {
    semaphores->wake_on(*goal, alarm());
    blocked_ = State::kSemaphore;
    return nullptr;
  }
  for (std::size_t i = 0; i < running_; ++i) {
    if (depends(next, commands_[i])) {
      blocked_ = State::kHazard;
      return nullptr;
    }
  }
  ++running_;
  next.started = now;
  for (CommandObserver* observer : observers_) {
    observer->on_started(name(), next);
  }
  return &next;
}

void CommandUnit::finish(Cycles now) {
  const Command& command = commands_.front();
  for (CommandObserver* observer : observers_) {
    observer->on_finished(name(), command, now);
  }
  for (const hal::SemaphoreCount amount : command.sync.signal) {
    if (amount.count() != 0) {
      semaphores->signal(amount);
    }
  }
  commands_.pop_front();
  --running_;
  ++completed_;
  depth_probe_.set(now, commands_.size());
}

State CommandUnit::step(Cycles now) {
  State next = State::kFault;
  try {
    next = port().error() ? State::kFault : work(now);
  } catch (const std::bad_alloc&) {
    fail_command(commands_[running_ - 1].id, "the host has too little memory for its values; try a timing-only run");
  }
  if (const auto& error = port().error()) {
    fail_command(error->command, error->text, error->range);
  }
  return next;
}

void CommandUnit::fail_command(std::uint64_t id, const std::string& text, const std::optional<StridedRange>& range) {
  fail({fmt::format("command {}: {}", id, text), std::ranges::find(commands_, id, &Command::id)->site, range});
}

void CommandUnit::clear() {
  drop_work();
  commands_.clear();
  running_ = 0;
  header_ = {};
  descriptor_ = {};
  completed_at_reset_ = completed_;
  depth_probe_.set(clock().now(), 0);
}

std::optional<Diagnosis> CommandUnit::unfinished() const {
  if (commands_.empty()) {
    return std::nullopt;
  }
  const Command& oldest = commands_.front();
  if (const hal::SemaphoreCount* goal = unmet_wait(oldest)) {
    return Diagnosis{fmt::format("command {} waits for semaphore {} to reach {}; it stands at {}", oldest.id,
                                 goal->semaphore(), goal->count(), semaphores->value(goal->semaphore())),
                     oldest.site};
  }
  return Diagnosis{fmt::format("command {} is running", oldest.id), oldest.site};
}

}  // namespace systole
