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

    /// On a bare array, its commands. Each round begins when the one before has ended.
    std::vector<CommandLaunch> rounds{};
  };

  std::vector<Step> steps{};

  /// By hal::graph::kCellArgument: why the firmware reads a value, and from which buffer.
  std::vector<std::string> cells{};

  /// The step that a command belongs to, or null if the firmware made the command itself.
  const Step* step_at(hal::Site site) const {
    return hal::graph::is_step(site) && site.line - 1 < steps.size() ? &steps[site.line - 1] : nullptr;
  }
};

}  // namespace systole
