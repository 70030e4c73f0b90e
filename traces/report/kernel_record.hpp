#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <systole/common/state.hpp>
#include <systole/common/units.hpp>
#include <utility>
#include <vector>

namespace systole {

/// All that reports know of one launch on a GPU.
struct KernelRecord {
  using Sizes = std::array<std::uint32_t, 3>;

  struct Occupancy {
    unsigned blocks_per_sm = 0;
    std::string limit;
    unsigned warps_per_sm = 0;  ///< In those blocks.
    unsigned most_warps = 0;    ///< That an SM holds.
    double achieved_warps = 0;  ///< On average, while the kernel ran, over as many SMs as it has blocks for.
  };

  /// Cycles that warps waited.
  struct Stalls {
    std::vector<std::pair<State, std::uint64_t>> by_cause;

    std::uint64_t total() const;
    State main_cause() const;
  };

  /// Sectors that were read.
  struct Cache {
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;

    std::uint64_t reads() const { return hits + misses; }
  };

  struct Line {
    std::uint32_t number = 0;
    Stalls stalls;
    std::uint64_t issued = 0;
    std::string text{};
    std::string origin{};  ///< Like "matmul.cu:42", if the PTX says.
  };

  std::string entry;
  std::string file;
  Sizes grid{};
  Sizes block{};
  Sizes cluster{};
  unsigned registers = 0;
  bool registers_estimated = false;
  Bytes shared;  ///< Of a block.
  Occupancy occupancy;

  std::uint64_t instructions = 0;
  std::uint64_t thread_instructions = 0;
  std::uint64_t global_requests = 0;
  std::uint64_t global_sectors = 0;
  std::uint64_t shared_requests = 0;
  std::uint64_t shared_passes = 0;
  std::uint64_t bank_conflicts = 0;
  Cache l1;
  Cache l2;
  Stalls stalls;
  std::vector<Line> hot_lines;  ///< Those with the most stall cycles, in that order.

  // Shares, from 0 to 1. The rest is extrapolated.
  double simulated_blocks = 1;
  double simulated_work = 1;
  std::uint64_t reused_launches = 0;  ///< Of its step, on all GPUs, which took the record of another.

  bool sampled() const { return simulated_blocks < 1 || simulated_work < 1; }
};

/// 0 if `whole` is.
double ratio_of(std::uint64_t part, std::uint64_t whole);

}  // namespace systole
