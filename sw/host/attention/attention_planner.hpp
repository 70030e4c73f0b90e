#pragma once

#include <span>
#include <systole/hal/kernels/attention_arguments.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// Gives each core `whole`, with the blocks that should be fastest and an even share of the work. `lengths` is empty
/// if every sequence has kv_len keys. Throws InputError if no blocks fit.
std::vector<hal::AttentionArguments> plan_attention(const TpuConfig& tpu, const hal::AttentionArguments& whole,
                                                    std::span<const std::int32_t> lengths);

}  // namespace systole
