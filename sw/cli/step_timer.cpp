#include "step_timer.hpp"

#include <algorithm>
#include <deque>
#include <systole/common/command_unit.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/scalar/scalar_core.hpp>

namespace systole::cli {
namespace {

std::optional<std::uint32_t> collective_of(const ScalarCore& core) {
  const auto line = static_cast<std::uint32_t>(core.argument(hal::graph::kCollectiveArgument));
  return line != 0 ? std::optional(line - 1) : std::nullopt;
}

/// The firmware's own commands fetch the stream, or belong to a collective of the chip's first core.
std::optional<std::uint32_t> step_issuing(const Command& command, const ScalarCore& first_core) {
  if (hal::graph::is_step(command.site)) {
    return command.site.line - 1;
  }
  return command.writes.empty() || command.writes[0].base >= hal::map::kVmem ? collective_of(first_core) : std::nullopt;
}

}  // namespace

class StepTimer::WorkCount : public CommandObserver {
 public:
  WorkCount(StepTimer& timer, CommandUnit& unit, const ScalarCore& first_core)
      : timer_(timer), first_core_(first_core) {
    unit.observe(*this);
  }

  void on_submitted(std::string_view /*unit*/, const Command& command) override {
    const std::optional<std::uint32_t> step = step_issuing(command, first_core_);
    if (!step) {
      return;
    }
    Total& total = timer_.totals_[*step];
    total.flops += hal::graph::opens_step(command.site) ? timer_.compiled_.steps[*step].flops / timer_.chips_ : 0;
    for (const auto* ranges : {&command.reads, &command.writes}) {
      for (const StridedRange& range : *ranges) {
        total.memory += range.base >= hal::map::kHbm && range.base < hal::map::kCmem ? range.size() : Bytes{};
      }
    }
  }

  void on_started(std::string_view /*unit*/, const Command& /*command*/) override {}
  void on_finished(std::string_view /*unit*/, const Command& /*command*/, Cycles /*at*/) override {}

 private:
  StepTimer& timer_;
  const ScalarCore& first_core_;
};

class StepTimer::QueueWatch : public CommandObserver {
 public:
  QueueWatch(StepTimer& timer, CommandUnit& unit) : timer_(timer), unit_(unit) { unit.observe(*this); }

  /// The step of its oldest command that has started.
  std::optional<std::uint32_t> working_for() const { return running_ > 0 ? steps_.front() : std::nullopt; }

  void on_submitted(std::string_view /*unit*/, const Command& command) override {
    const std::optional<std::uint32_t> step = steps_.emplace_back(step_issuing(command, *timer_.first_cores_.at(0)));
    if (!step) {
      return;
    }
    timer_.latest_ = *step;
    timer_.count_to(unit_.clock().now());
    ++timer_.unfinished_[timer_.turn_of(*step)];
  }

  void on_started(std::string_view /*unit*/, const Command& command) override {
    timer_.count_to(command.started);
    ++running_;
  }

  void on_finished(std::string_view /*unit*/, const Command& /*command*/, Cycles at) override {
    timer_.count_to(at);
    if (const std::optional<std::uint32_t> step = steps_.front()) {
      timer_.latest_ = *step;
      if (const auto left = timer_.unfinished_.find(timer_.turn_of(*step)); --left->second == 0) {
        timer_.unfinished_.erase(left);
      }
    }
    steps_.pop_front();
    --running_;
  }

 private:
  StepTimer& timer_;
  const CommandUnit& unit_;
  std::deque<std::optional<std::uint32_t>> steps_;  ///< Of its commands.
  std::size_t running_ = 0;
};

StepTimer::StepTimer(const CompiledSteps& compiled, std::span<Unit* const> units)
    : compiled_(compiled), totals_(compiled.steps.size()) {
  for (Unit* unit : units) {
    const unsigned chip = chip_in(unit->name()).value_or(0);
    chips_ = std::max<std::uint64_t>(chips_, chip + 1);
    if (const auto* core = dynamic_cast<const ScalarCore*>(unit);
        core != nullptr && (chip == 0 || compiled.chips_may_differ)) {
      first_cores_.emplace(chip, core);
    }
  }
  for (Unit* unit : units) {
    const auto counted = first_cores_.find(chip_in(unit->name()).value_or(0));
    auto* queue = dynamic_cast<CommandUnit*>(unit);
    if (queue == nullptr || counted == first_cores_.end() || queue->semaphores.size() == 0) {
      continue;
    }
    counts_.push_back(std::make_unique<WorkCount>(*this, *queue, *counted->second));
    if (counted->first != 0) {
      continue;
    }
    queues_.push_back(std::make_unique<QueueWatch>(*this, *queue));
    if (unit->unit_kind() == "mxu" || unit->unit_kind() == "vpu") {
      (unit->unit_kind() == "mxu" ? mxus_ : vpus_).push_back(queues_.back().get());
    }
  }
}

StepTimer::~StepTimer() = default;

std::uint32_t StepTimer::awaited() const {
  for (const QueueWatch* vpu : vpus_) {
    if (const std::optional<std::uint32_t> step = vpu->working_for()) {
      return *step;
    }
  }
  const std::optional<std::uint32_t> exchanging = collective_of(*first_cores_.at(0));
  if (unfinished_.empty()) {
    return exchanging.value_or(latest_);
  }
  // A collective comes just before the step that needs it, even if that is the very next.
  const auto [due, lead] = unfinished_.begin()->first;
  return exchanging && turn_of(*exchanging).first <= due - lead ? *exchanging : due - lead;
}

void StepTimer::count_to(Cycles now) {
  if (now <= counted_) {
    return;
  }
  const std::uint32_t rest = awaited();
  for (const QueueWatch* mxu : mxus_) {
    totals_[mxu->working_for().value_or(rest)].parts += (now - counted_).count();
  }
  counted_ = now;
}

std::vector<RunRecord::Step> StepTimer::rows(Cycles end) {
  count_to(end);
  std::vector<RunRecord::Step> steps;
  const std::uint64_t alike = chips_ / first_cores_.size();
  std::uint64_t parts = 0;
  for (std::size_t index = 0; index < totals_.size(); ++index) {
    const Total& total = totals_[index];
    const std::uint64_t before = parts / mxus_.size();
    parts += total.parts;
    add_to_rows(steps,
                {.name = compiled_.steps[index].name,
                 .cycles = Cycles{parts / mxus_.size() - before},
                 .flops = total.flops * alike,
                 .memory_bytes = total.memory * alike},
                compiled_.steps[index].shares_row);
  }
  return steps;
}

void add_to_rows(std::vector<RunRecord::Step>& rows, RunRecord::Step step, bool shares_row) {
  if (rows.empty() || !shares_row) {
    rows.push_back(std::move(step));
    return;
  }
  rows.back().cycles += step.cycles;
  rows.back().flops += step.flops;
  rows.back().memory_bytes = rows.back().memory_bytes.value_or(Bytes{}) + step.memory_bytes.value_or(Bytes{});
}

}  // namespace systole::cli
