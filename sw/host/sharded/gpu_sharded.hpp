#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/host/sharded/sharded_problems.hpp>

// Each gives a job that has the problem's buffers, not yet placed, its launch, its workspace, its notes and its check.
// `request` is for the kernel and other options. They throw InputError if the GPUs cannot run it.
namespace systole {

void plan_sharded_gpu_matmul(const GpuConfig& gpu, const ShardedMatmul& problem, const WorkloadRequest& request,
                             Job& job);

void plan_sharded_gpu_attention(const GpuConfig& gpu, const ShardedAttention& problem, const WorkloadRequest& request,
                                Job& job);

}  // namespace systole
