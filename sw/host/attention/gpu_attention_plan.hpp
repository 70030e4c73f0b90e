#pragma once

#include <string>
#include <systole/gpu/gpu_config.hpp>
#include <systole/host/attention/attention_problem.hpp>

namespace systole {

/// Which of the GPU's attention kernels runs, and how its blocks share the work.
struct GpuAttentionPlan {
  enum class Unit : std::uint8_t { kLanes, kMma, kWgmma };

  Unit unit = Unit::kLanes;
  bool naive = false;
  unsigned rows = 0;   ///< Of o, in a block.
  unsigned keys = 0;   ///< In a step.
  unsigned width = 0;  ///< Columns of o in a block. On tensor cores it covers the head.
  Bytes shared{};
  unsigned resident = 1;         ///< Blocks on an SM.
  std::uint64_t tiles = 0;       ///< Blocks of rows for each kv-head of a sequence.
  std::uint64_t splits = 1;      ///< Blocks that share a tile's keys.
  std::uint64_t section = 1;     ///< The kv-heads whose blocks run together, since their K and V fit in L2.
  unsigned box_keys = 0;         ///< Of one TMA copy.
  std::string why_no_tensors{};  ///< If tensor cores were wanted, and cannot be used.
  std::int32_t ahead = 0;        ///< For a part of a causal problem: how far its last query is past its last key.
};

/// `kernel` is one of the workload's, or empty. Throws InputError if it cannot run this problem on this GPU.
GpuAttentionPlan plan_gpu_attention(const GpuConfig& gpu, const AttentionProblem& problem, std::string_view kernel);

}  // namespace systole
