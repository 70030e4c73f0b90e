#pragma once

#include <systole/common/port_config.hpp>
#include <systole/common/units.hpp>
#include <systole/ptx/types.hpp>

namespace systole {

/// One SM. The defaults are an H100's. Rates are of the whole SM in one cycle, and latencies run from an instruction's
/// issue to that of one which needs its result.
struct SmConfig {
  static constexpr unsigned kSchedulers = 4;

  Frequency clock = 1980_MHz;
  ptx::Architecture architecture = 90;

  unsigned warps = 64;
  unsigned blocks = 32;
  unsigned registers = 65536;
  Bytes l1_size = 256_KiB;      ///< With shared memory, which is carved out of it.
  Bytes most_shared = 228_KiB;  ///< Of all its blocks together.

  unsigned float_lanes = 128;
  unsigned integer_lanes = 64;
  unsigned half_lanes = 128;  ///< Each takes a packed pair.
  unsigned double_lanes = 64;
  unsigned special_lanes = 16;
  unsigned tensor_rate = 2048;        ///< Dense bf16 multiply-adds. 8-bit types run at twice this, and tf32 at half.
  unsigned double_tensor_rate = 128;  ///< f64 multiply-adds.
  double mma_share = 0.63;            ///< Of those rates, what mma.sync reaches. wgmma reaches them all.
  unsigned wgmma_queue = 8;           ///< How many may wait at one tensor core before the next cannot issue.

  Cycles alu_latency{4};
  Cycles double_latency{8};
  Cycles special_latency{18};
  Cycles mma_latency{24};    ///< Of m16n8k16.
  Cycles wgmma_latency{60};  ///< From leaving the tensor core to being seen by a wait.
  Cycles branch_latency{10};
  Cycles barrier_latency{20};
  Cycles fence_latency{400};  ///< Of one that reaches beyond the block.
  Cycles shared_latency{29};
  Cycles l1_latency{32};
  Cycles tma_latency{105};      ///< More than a plain load.
  Cycles cluster_latency{200};  ///< Of another SM's shared memory.
  Cycles block_latency{800};    ///< From being given a block to its first instruction.

  unsigned requests = 512;  ///< Lines that may be on their way to or from L2.

  /// Tensor work draws so much power that the clock falls: each cycle of it lengthens the SM's time by this share of a
  /// cycle, once a kernel has run for `power_onset`.
  double tensor_slowdown = 0;
  Cycles power_onset{};

  /// How far it may run ahead of the simulation.
  Cycles quantum{200};

  /// For its memory socket.
  PortConfig port{.burst = 128_B, .outstanding = 64};
  bool values = true;
};

}  // namespace systole
