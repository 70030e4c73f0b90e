#pragma once

#include <array>
#include <cstdint>
#include <systole/common/state.hpp>
#include <vector>

namespace systole {

/// What all the warps of one launch did.
struct KernelProfile {
  /// Why a warp did not issue. A warp that the scheduler passed over counts as waiting for a pipe.
  static constexpr std::array kStalls{State::kMemory, State::kBarrier, State::kPipeBusy, State::kDependency};

  struct Site {
    std::uint64_t issued = 0;
    std::array<std::uint64_t, kStalls.size()> stalls{};  ///< Cycles that warps waited to issue it.
  };

  std::vector<Site> sites;  ///< For each of the kernel's instructions.

  std::uint64_t instructions = 0;         ///< Of warps, issued.
  std::uint64_t thread_instructions = 0;  ///< The same, times the lanes that were not diverged or ended.
  std::uint64_t warp_cycles = 0;          ///< For which warps were resident.
  std::uint64_t tensor_flops = 0;
  double tensor_cycles = 0;  ///< What those need at the nominal rate of one SM.

  std::uint64_t global_requests = 0;  ///< Loads, stores, atomics and cp.async, once for each warp.
  std::uint64_t global_sectors = 0;
  std::uint64_t shared_requests = 0;
  std::uint64_t shared_passes = 0;
  std::uint64_t bank_conflicts = 0;  ///< Passes beyond the fewest that the access's width allows.
  std::uint64_t l1_hits = 0;         ///< Sectors, of reads that may use L1.
  std::uint64_t l1_misses = 0;
  std::uint64_t l2_hits = 0;  ///< Sectors, of reads.
  std::uint64_t l2_misses = 0;
};

}  // namespace systole
