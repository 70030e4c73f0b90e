#pragma once

#include <optional>
#include <systole/host/job.hpp>
#include <systole/host/matmul/gpu_matmul_tiling.hpp>

namespace systole {

/// Gives a job whose buffers are a, b and c its launch, its workspace, its notes and its check. Without a rung it takes
/// the fastest that keeps the operands' precision. Throws InputError if the GPU cannot run the kernel. Returns
/// the error that the check allows for each unit of the products' magnitudes.
double plan_gpu_matmul(const GpuConfig& gpu, const hal::MxuCommand& product, std::optional<Rung> asked_rung,
                       const std::optional<ProductShape>& tiles, Job& job);

/// The kernel that adds up sums [parts, m, a multiple of 4] and stores them as c [m, n]. An `early` one, for Hopper,
/// is launched programmatically.
KernelCall gpu_finish_call(const Buffer& sums, const Buffer& c, bool early);

}  // namespace systole
