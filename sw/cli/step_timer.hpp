#pragma once

#include <map>
#include <memory>
#include <span>
#include <systole/common/command.hpp>
#include <systole/common/unit.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/report/run_record.hpp>
#include <vector>

namespace systole::cli {

/// Shares a compiled graph's time among its steps, as the first chip's commands show it. Steps overlap, so each gets
/// the time by which it ends after all those before it. A collective counts just before the step that needs it.
class StepTimer {
 public:
  /// It must outlive the simulation.
  StepTimer(const CompiledSteps& compiled, std::span<Unit* const> units);
  ~StepTimer();

  /// One for each run of steps with the same name. Their cycles add up to those from `start` to `end`.
  std::vector<RunRecord::Step> rows(Cycles start, Cycles end);

 private:
  class CoreWatch;

  void open(std::uint32_t step);
  void close_stretch();

  const CompiledSteps& compiled_;
  std::uint64_t chips_ = 1;
  std::vector<std::unique_ptr<CoreWatch>> cores_;
  std::vector<RunRecord::Step> totals_;   ///< By step.
  std::map<std::uint32_t, Cycles> ends_;  ///< Of the steps that have begun since the last jump.
  Cycles counted_;
  std::uint32_t first_ = 0;  ///< The steps that were given the first cycles, and the last.
  std::uint32_t last_ = 0;
};

/// Neighbours with the same name become one.
std::vector<RunRecord::Step> joined_by_name(std::vector<RunRecord::Step> steps);

}  // namespace systole::cli
