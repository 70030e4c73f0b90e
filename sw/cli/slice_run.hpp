#pragma once

#include <optional>
#include <span>
#include <systole/common/unit.hpp>
#include <systole/report/overlap.hpp>
#include <systole/report/run_record.hpp>

#include "run_options.hpp"

namespace systole::cli {

/// The slice that the options ask for, which also goes into their request; nothing for a chip alone. A GPU's config
/// gains its cluster. Throws InputError if the platform cannot form it, or the workload cannot use it.
std::optional<Slice> choose_slice(RunOptions& options, PlatformConfig& config);

/// Whether to look for races. On a large slice that costs too much to be done unasked, and the job gains a note.
bool checks_races(const RunOptions& options, Job& job);

/// Follows a run on a slice, for its report.
class SliceWatch {
 public:
  /// Make it before the simulation starts.
  SliceWatch(Slice slice, std::span<Unit* const> units);

  /// The record has its cycles and its units.
  void complete(RunRecord& record, const PlatformConfig& config, const Job& job) const;

 private:
  LinkRecord::End end_named(const std::string& name) const;

  Slice slice_;
  std::span<Unit* const> units_;
  Overlap overlap_;
};

}  // namespace systole::cli
