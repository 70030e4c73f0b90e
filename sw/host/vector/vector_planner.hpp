#pragma once

#include <systole/hal/kernels/vector_arguments.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

// Each takes the whole problem, and gives one set of arguments for each core. All but the copy need a VPU, and throw
// InputError if the chip cannot run the kernel, naming the setting that would let it.
namespace systole {

std::vector<hal::CopyArguments> plan_copy(const TpuConfig& tpu, const hal::CopyArguments& whole);

std::vector<hal::AddArguments> plan_add(const TpuConfig& tpu, const hal::AddArguments& whole);

/// An rmsnorm if there is a gain, else a softmax. It takes two passes if asked to, or if VMEM cannot hold whole rows.
std::vector<hal::RowArguments> plan_rows(const TpuConfig& tpu, const hal::RowArguments& whole);

/// The most f32 roundings between a term and its row's sum.
std::uint64_t sum_depth(const TpuConfig& tpu, const hal::RowArguments& plan);

}  // namespace systole
