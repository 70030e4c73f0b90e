#pragma once

#include <systole/common/units.hpp>

namespace systole {

/// An L2 cache, with the crossbar that joins SMs to its slices. The defaults are an H100's.
struct L2Config {
  Frequency clock = 1980_MHz;
  Bytes size = 50_MiB;
  unsigned slices = 80;
  unsigned ways = 16;
  Bandwidth bandwidth = 5600_GBps;  ///< Of all slices together.
  Bytes port_width = 64_B;          ///< What one SM's crossbar port carries each way in a cycle.
  Cycles latency{248};              ///< From L1 to a slice and back.

  /// Whether a read joins an earlier one that still waits for DRAM, at no cost to the slice.
  bool merges_reads = false;
};

}  // namespace systole
