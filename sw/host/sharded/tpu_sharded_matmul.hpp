#pragma once

#include <optional>
#include <systole/host/sharded/sharded_problems.hpp>
#include <systole/mxu/fold_walk.hpp>
#include <systole/tpu/tpu_config.hpp>

namespace systole {

/// Gives a job that has the problem's buffers its launch, its workspace, its notes and its check, and places them all.
/// Unless told whether to `overlap` the links with the MXUs, it does what should be faster. Throws InputError if the
/// chips cannot run it.
void plan_sharded_tpu_matmul(const TpuConfig& tpu, const Slice& slice, const ShardedMatmul& problem,
                             std::optional<bool> overlap, const std::optional<ProductShape>& tiles, Job& job);

}  // namespace systole
