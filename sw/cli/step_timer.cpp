#include "step_timer.hpp"

#include <algorithm>
#include <systole/common/command_unit.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <utility>

namespace systole::cli {

class StepTimer::CoreWatch : public CommandObserver {
 public:
  CoreWatch(StepTimer& timer, const ScalarCore& core) : timer_(timer), core_(core) {}

  void on_submitted(std::string_view /*unit*/, const Command& command) override {
    if (hal::graph::opens_step(command.site)) {
      timer_.open(command.site.line - 1);
    }
  }

  void on_started(std::string_view /*unit*/, const Command& /*command*/) override {}

  void on_finished(std::string_view /*unit*/, const Command& command, Cycles at) override {
    // The firmware's own commands fetch the stream, or belong to a collective.
    const bool own = !hal::graph::is_step(command.site);
    if (own && !command.writes.empty() && command.writes[0].base < hal::map::kRegisters) {
      return;
    }
    const auto step =
        own ? static_cast<std::uint32_t>(core_.argument(hal::graph::kCollectiveArgument)) : command.site.line - 1;
    if (const auto begun = timer_.ends_.find(step); begun != timer_.ends_.end()) {
      begun->second = at;
    }
    for (const auto* ranges : {&command.reads, &command.writes}) {
      for (const StridedRange& range : *ranges) {
        const bool in_hbm = range.base >= hal::map::kHbm && range.base < hal::map::kCmem;
        *timer_.totals_[step].memory_bytes += in_hbm ? range.size() * timer_.chips_ : Bytes{};
      }
    }
  }

 private:
  StepTimer& timer_;
  const ScalarCore& core_;
};

StepTimer::StepTimer(const CompiledSteps& compiled, std::span<Unit* const> units) : compiled_(compiled) {
  for (const CompiledSteps::Step& step : compiled.steps) {
    totals_.push_back({.name = step.name, .cycles = {}, .flops = 0, .memory_bytes = Bytes{}});
  }
  for (Unit* unit : units) {
    const unsigned chip = chip_in(unit->name()).value_or(0);
    chips_ = std::max<std::uint64_t>(chips_, chip + 1);
    const auto* core = chip == 0 ? dynamic_cast<const ScalarCore*>(unit) : nullptr;
    if (core == nullptr) {
      continue;
    }
    cores_.push_back(std::make_unique<CoreWatch>(*this, *core));
    for (sc_core::sc_object* other : core->get_parent_object()->get_child_objects()) {
      if (auto* queue = dynamic_cast<CommandUnit*>(other)) {
        queue->observe(*cores_.back());
      }
    }
  }
}

StepTimer::~StepTimer() = default;

void StepTimer::open(std::uint32_t step) {
  if (!ends_.empty() &&
      (ends_.contains(step) || compiled_.steps[ends_.begin()->first].stretch != compiled_.steps[step].stretch)) {
    close_stretch();
  }
  ends_[step] = {};
  totals_[step].flops += compiled_.steps[step].flops;
}

void StepTimer::close_stretch() {
  std::vector<std::pair<std::uint32_t, Cycles>> ended(ends_.begin(), ends_.end());
  std::ranges::sort(ended, {}, [&](const auto& one) {
    const std::uint32_t due = compiled_.steps[one.first].due;
    return std::pair(due, due - one.first);
  });
  for (const auto& [step, end] : ended) {
    if (end > counted_) {
      first_ = counted_ == Cycles{} ? step : first_;
      last_ = step;
      totals_[step].cycles += end - std::exchange(counted_, end);
    }
  }
  ends_.clear();
}

std::vector<RunRecord::Step> StepTimer::rows(Cycles start, Cycles end) {
  close_stretch();
  totals_[last_].cycles += end - counted_;
  totals_[first_].cycles -= start;
  return joined_by_name(std::move(totals_));
}

std::vector<RunRecord::Step> joined_by_name(std::vector<RunRecord::Step> steps) {
  std::vector<RunRecord::Step> rows;
  for (RunRecord::Step& step : steps) {
    if (rows.empty() || rows.back().name != step.name) {
      rows.push_back(std::move(step));
      continue;
    }
    rows.back().cycles += step.cycles;
    rows.back().flops += step.flops;
    rows.back().memory_bytes = rows.back().memory_bytes.value_or(Bytes{}) + step.memory_bytes.value_or(Bytes{});
  }
  return rows;
}

}  // namespace systole::cli
