#pragma once

// Marks that let the simulator sample a long loop in a timing-only run. On a chip they do nothing.
#include "language.cuh"

namespace systole::gpu {

/// The bound, or in a sampled run one lower by whole steps. Level 0 is an inner loop; level 1 is a loop over tiles.
/// Every warp of a block and its cluster passes the same arguments, and steers by the result alone.
template <int Level>
SYSTOLE_DEVICE int sampled_bound(int bound, int step = 1) {
  static_assert(Level == 0 || Level == 1);
  int lowered;
  if constexpr (Level == 0) {
    asm volatile("{ .reg .b64 systole_bound_0; mov.b64 systole_bound_0, {%1, %2}; mov.b64 {%0, _}, systole_bound_0; }"
                 : "=r"(lowered)
                 : "r"(bound), "r"(step));
  } else {
    asm volatile("{ .reg .b64 systole_bound_1; mov.b64 systole_bound_1, {%1, %2}; mov.b64 {%0, _}, systole_bound_1; }"
                 : "=r"(lowered)
                 : "r"(bound), "r"(step));
  }
  return lowered;
}

/// Starts an iteration. Only the warps that compute call it.
template <int Level>
SYSTOLE_DEVICE void lap() {
  static_assert(Level == 0 || Level == 1);
  if constexpr (Level == 0) {
    asm volatile("{ .reg .b32 systole_lap_0; mov.b32 systole_lap_0, 0; }");
  } else {
    asm volatile("{ .reg .b32 systole_lap_1; mov.b32 systole_lap_1, 0; }");
  }
}

}  // namespace systole::gpu
