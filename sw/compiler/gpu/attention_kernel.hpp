#pragma once

#include <systole/compiler/gpu/code/warp_sums.hpp>
#include <systole/compiler/gpu/launches.hpp>

// A generated kernel for any attention, after FlashAttention-2 (Dao, 2023).
namespace systole::compiler::cuda {

/// A row is one head of one query, and the heads of a group change fastest. Each warp has 16.
struct AttentionTiling {
  MathUnit unit = MathUnit::kMma;
  DataType type = DataType::kBf16;  ///< Of the tiles.
  std::uint64_t rows = 0;
  std::uint64_t keys = 0;    ///< In a step.
  std::uint64_t depth = 0;   ///< Of q and k, with padding.
  std::uint64_t width = 0;   ///< Columns of the result in a block.
  std::uint64_t steps = 0;   ///< The most that a block takes.
  std::uint64_t splits = 1;  ///< Blocks that share a row's keys.
  bool long_first = false;   ///< Else one head's blocks run together, so that its keys stay in L2.

  std::string text() const;
};

/// What each split leaves. All are over [batch, heads, group, queries, columns, splits].
struct AttentionParts {
  View sums;
  View tops;    ///< The greatest score.
  View totals;  ///< Of the weights, which are relative to that.
};

/// Throws InputError if no tile fits an SM.
AttentionTiling tile_attention(const Launches& launches, const AttentionStep& attention);

/// With `parts`, it leaves the step's own result alone.
KernelCall attention_kernel(std::span<const Stored> buffers, const AttentionStep& attention,
                            const AttentionTiling& tiling, const std::optional<AttentionParts>& parts);

}  // namespace systole::compiler::cuda
