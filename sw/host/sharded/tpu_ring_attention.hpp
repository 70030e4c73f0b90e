#pragma once

#include <systole/host/sharded/sharded_problems.hpp>
#include <systole/tpu/tpu_config.hpp>

namespace systole {

/// Gives the problem's job its launch and its workspace, and places its buffers. Returns what one core does with one
/// shard. Throws InputError if the chips cannot run it.
hal::AttentionArguments plan_tpu_ring_attention(const TpuConfig& tpu, const Slice& slice,
                                                const ShardedAttention& problem, Job& job);

}  // namespace systole
