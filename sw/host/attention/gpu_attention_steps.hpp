#pragma once

#include <systole/host/attention/attention_buffers.hpp>
#include <systole/host/attention/gpu_attention_plan.hpp>

namespace systole {

/// The kernels that carry a plan out, with their arguments.
GpuLaunch gpu_attention_steps(const AttentionProblem& problem, const AttentionBuffers& buffers,
                              const GpuAttentionPlan& plan);

}  // namespace systole
