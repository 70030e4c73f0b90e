#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/host/workload.hpp>

namespace systole {

/// Throws InputError if the kernel that was asked for cannot run the problem, or if it exceeds `memory`.
Job gpu_attention_job(const WorkloadRequest& request, const GpuConfig& gpu, Bytes memory);

}  // namespace systole
