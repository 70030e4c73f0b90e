#pragma once

#include <cstdint>
#include <string>
#include <systole/hal/kernels/graph_stream.hpp>
#include <systole/host/job.hpp>
#include <vector>

namespace systole {

/// What reports, diagnoses and timelines need to know of a compiled graph.
struct CompiledSteps {
  struct Step {
    std::string name;
    std::uint64_t flops = 0;  ///< Of all chips, each time that it runs.
    std::uint32_t due = 0;    ///< The step that needs it to have ended: the next, but for a collective.

    /// On a bare array, its commands. Each round begins when the one before has ended.
    std::vector<CommandLaunch> rounds{};
    bool shares_row = false;  ///< With the step before, in reports.
  };

  std::vector<Step> steps{};

  /// A chip's cores signal one another through their send queues, so even one chip must be built as a slice.
  bool joins_cores = false;

  /// It loops or branches, so a step's cycles are a total that has no one place in time.
  bool jumps = false;

  /// It branches or permutes, so one chip's flops and bytes may not stand for another's.
  bool chips_may_differ = false;

  /// The step that a command belongs to, or null if the firmware made the command itself.
  const Step* step_at(hal::Site site) const {
    return hal::graph::is_step(site) && site.line - 1 < steps.size() ? &steps[site.line - 1] : nullptr;
  }
};

}  // namespace systole
