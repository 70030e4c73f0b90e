#pragma once

#include <systole/host/attention/attention_buffers.hpp>
#include <systole/host/attention/gpu_attention_plan.hpp>

namespace systole {

/// Where the kernels find their tensors, which are dense and lie as AttentionBuffers has them.
struct GpuAttentionTensors {
  /// Of q, k, v and o, and of any page_table, lengths, mask, scores, partials, statistics and row_statistics.
  std::map<std::string, BufferArgument, std::less<>> starts{};
  std::uint64_t pages = 0;
  std::uint64_t page_size = 0;
  float scale = 1;          ///< As AttentionProblem::scale().
  std::uint64_t fresh = 0;  ///< Bytes from the start of k, or of v, to the tokens to append.
};

GpuLaunch gpu_attention_steps(const AttentionProblem& problem, const GpuAttentionTensors& tensors,
                              const GpuAttentionPlan& plan);

/// The kernels that carry a plan out, with their arguments.
GpuLaunch gpu_attention_steps(const AttentionProblem& problem, const AttentionBuffers& buffers,
                              const GpuAttentionPlan& plan);

}  // namespace systole
