#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <systole/sm/kernel_launch.hpp>
#include <systole/sm/kernel_profile.hpp>
#include <variant>
#include <vector>

namespace systole {

/// Between device memory, from hal::map::kHbm, and the host's, from hal::map::kHostMemory, or within device memory.
/// In a cluster one end may be a peer's memory, and only then may there be several rows.
struct MemoryCopy {
  Address from = 0;
  Address to = 0;
  Bytes size{};  ///< Of a row.
  std::uint64_t rows = 1;
  Bytes from_pitch{};
  Bytes to_pitch{};
};

/// It ends as soon as it may start.
struct NoWork {};

enum class LaunchMode : std::uint8_t {
  kStream,
  kGraph,
  kProgrammatic,  ///< It may start once the kernel before it in its stream allows, and waits for that in its own code.
  kCollective,    ///< Through a library of collectives.
};

/// What a long timing-only run may do in place of simulating all of a kernel.
enum class Shortcuts : std::uint8_t {
  kNone,  ///< Later work is steered by what it writes.
  kSample,
  kSampleOrReuse,  ///< Even beside other streams. See StreamCommand::likeness.
};

/// Commands of one stream run in order. Those of different streams share the chip.
struct StreamCommand {
  std::variant<KernelLaunch, MemoryCopy, NoWork> work;
  unsigned stream = 0;
  LaunchMode mode = LaunchMode::kStream;
  std::vector<std::size_t> after{};  ///< Earlier commands of any stream, by the numbers that submit() gave.
  unsigned signals = 0;              ///< It also waits for so many calls of GpuChip::signal().
  std::function<void(Cycles)> on_finished{};
  Shortcuts shortcuts = Shortcuts::kSample;
  std::size_t likeness = 0;  ///< Unless it is 0, it may take the record of an earlier kernel with the same number.
  Cycles setup{};            ///< What a kernel takes to start, beyond the cost of its mode.
};

/// What became of a command.
struct CommandOutcome {
  bool finished = false;
  Cycles ready;  ///< When its launch cost began.
  Cycles start;  ///< Of its first block or byte.
  Cycles end;
  Occupancy occupancy;
  KernelProfile profile;

  /// Of a sampled kernel, the share of its blocks and of its warp instructions that was simulated; else 1. The profile
  /// is then extrapolated.
  double simulated_blocks = 1;
  double simulated_work = 1;
  bool reused = false;  ///< None of it was simulated: its time and profile are those of a like kernel.
};

}  // namespace systole
