#pragma once

#include <systole/vpu/graph.hpp>

namespace systole::vpu {

/// How early operations are let go. Earlier shortens an iteration, and keeps more values waiting in registers.
enum class Pace : std::uint8_t {
  kDense,    ///< A column loop's trips follow as fast as its own slots allow.
  kSpread,   ///< They are spread over a whole interval, so that all loops run side by side, on different rows.
  kInOrder,  ///< Nothing issues before what precedes it in the program.
};

/// Iterations one after another, if the rotating registers suffice.
std::optional<Stage> sequence(const Graph& graph, const VpuConfig& config, unsigned registers, Pace pace);

/// Modulo scheduling: overlapped iterations, at the shortest interval found for which the registers suffice.
std::optional<Stage> pipeline(const Graph& graph, const VpuConfig& config, unsigned registers, Pace pace);

}  // namespace systole::vpu
