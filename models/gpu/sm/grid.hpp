#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <systole/sm/kernel_launch.hpp>
#include <systole/sm/kernel_profile.hpp>
#include <systole/sm/loop_record.hpp>
#include <systole/sm/warp.hpp>
#include <vector>

// A launch as it runs: its grid, and the clusters and blocks that are on SMs.
namespace systole::sm {

class SmCore;
struct Cluster;

struct Grid {
  Grid(KernelLaunch its_launch, const SmConfig& config, std::uint64_t its_serial);

  const KernelLaunch launch;
  const BlockNeeds needs;
  const Occupancy occupancy;
  const TimedCode code;
  const std::uint64_t serial;  ///< Later launches have higher ones.
  KernelProfile profile;
  Cycles started;

  /// When the kernel that griddepcontrol.wait waits for had ended; nothing until it has.
  std::optional<Cycles> prerequisite_ended = Cycles{};

  /// The cycles may lie ahead of the simulation. A block that ends has first allowed dependent kernels to start.
  std::function<void(const Block&, Cycles)> on_block_ended;
  std::function<void(Cycles)> on_dependents_allowed;

  const ptx::Kernel& kernel() const { return *launch.kernel; }
  std::uint64_t clusters() const { return launch.grid.volume() / launch.cluster.volume(); }
  std::size_t local_stride() const { return round_up(kernel().local_size.count(), 16); }

  /// One past the last address of a block's shared memory.
  std::uint32_t shared_end() const;

  /// Of the block with this rank in that cluster.
  ptx::Dim3 position(std::uint64_t cluster, unsigned rank) const;
};

struct Block {
  struct Barrier {
    unsigned arrived = 0;   ///< Warps.
    unsigned expected = 0;  ///< 0 for all that have not ended.
    unsigned votes = 0;     ///< Threads whose predicate holds.
    unsigned voters = 0;
    Origin unknown = 0;
  };

  Block(Grid& its_grid, Cluster& its_cluster, unsigned its_rank);

  Grid& grid;
  Cluster& cluster;
  const unsigned rank;
  const ptx::Dim3 position;
  SmCore* core = nullptr;
  Tally tally{};
  Scratchpad shared;
  std::deque<Warp> warps;
  std::array<Barrier, 16> barriers{};
  unsigned live_warps = 0;
  unsigned transfers = 0;  ///< Whose end is not known yet. The block stays until there is none.
  unsigned spare_registers = 0;
  bool allows_dependents = false;
  bool ended = false;
  Cycles given;  ///< To its SM.
  Tick stores_done = 0;
  Tick peer_stores_done = 0;  ///< Of all its warps so far, to other GPUs.
  LoopRecord loops;

  /// Keeps it, and its cluster, for something that will happen later.
  std::shared_ptr<Block> share();
};

/// Blocks that run at the same time and reach one another's shared memory. A launch without any has one for each block.
struct Cluster : std::enable_shared_from_this<Cluster> {
  Cluster(std::shared_ptr<Grid> its_grid, std::uint64_t its_index);

  const std::shared_ptr<Grid> grid;
  const std::uint64_t index;
  std::deque<Block> blocks;
  std::optional<LoopLimits> loop_limits;  ///< Only in a sampled run.

  // Its barrier, which counts threads.
  unsigned live_threads;
  unsigned arrived = 0;
  std::uint32_t phase = 0;
  Cycles latest_arrival;
  Cycles released;  ///< Of the phase before this one.
};

/// What one lane of a warp reads from a special register that depends on neither its SM nor the time.
std::uint64_t special_value(ptx::Special which, const Grid& grid, const ptx::Dim3& block, unsigned warp, unsigned lane);

}  // namespace systole::sm
