#pragma once

#include <cstddef>
#include <string>
#include <systole/sm/kernel_launch.hpp>
#include <systole/sm/kernel_profile.hpp>
#include <variant>
#include <vector>

namespace systole {

/// Between device memory, from hal::map::kHbm, and the host's, from hal::map::kHostMemory, or within device memory.
struct MemoryCopy {
  Address from = 0;
  Address to = 0;
  Bytes size{};
};

enum class LaunchMode : std::uint8_t {
  kStream,
  kGraph,
  kProgrammatic,  ///< It may start once the kernel before it in its stream allows, and waits for that in its own code.
};

/// Commands of one stream run in order. Those of different streams share the chip.
struct StreamCommand {
  std::variant<KernelLaunch, MemoryCopy> work;
  unsigned stream = 0;
  LaunchMode mode = LaunchMode::kStream;
  std::vector<std::size_t> after{};  ///< Earlier commands of any stream, by the numbers that submit() gave.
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
};

}  // namespace systole
