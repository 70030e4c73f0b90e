#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/host/attention/attention_check.hpp>
#include <systole/host/attention/gpu_attention_plan.hpp>
#include <systole/host/workload.hpp>

namespace systole {

/// Throws InputError if the kernel that was asked for cannot run the problem, or if it exceeds `memory`.
Job gpu_attention_job(const WorkloadRequest& request, const GpuConfig& gpu, Bytes memory);

/// Throws InputError if the kernels could not count its rows, keys or columns.
void require_countable_attention(const AttentionProblem& problem);

AttentionRoundings gpu_attention_roundings(const hal::AttentionShape& shape, const GpuAttentionPlan& plan);
std::vector<std::string> gpu_attention_notes(const AttentionProblem& problem, const GpuAttentionPlan& plan);

}  // namespace systole
