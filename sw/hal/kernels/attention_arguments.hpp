#pragma once

#include <systole/hal/data_type.hpp>
#include <systole/hal/kernels/tiling.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole::hal {

/// q and o are [batch, kv_heads * group, q_len, dim]. A sequence has at most kv_len keys.
struct AttentionShape {
  uint64_t batch = 0;
  uint64_t kv_heads = 0;
  uint64_t group = 0;  ///< Query heads that share one head of K and V.
  uint64_t q_len = 0;
  uint64_t kv_len = 0;
  uint64_t dim = 0;
  DataType type = DataType::kBf16;
  bool causal = false;

  constexpr uint64_t token_bytes() const { return dim * size_of(type); }

  /// How many of a sequence's `length` keys the first `queries` queries reach. The last query sees the last key.
  constexpr uint64_t reach(uint64_t length, uint64_t queries) const {
    return causal ? length - smaller(length, q_len - queries) : length;
  }
};

/// Weights are at most 1, so the types with few exponents would lose the small ones. They are scaled up by this.
constexpr float weight_boost(DataType type) {
  if (type == DataType::kF8E4M3) {
    return 0x1p8F;
  }
  return type == DataType::kF16 || type == DataType::kF8E5M2 ? 0x1p15F : 1.0F;
}

/// What one step covers. Its rows are [kv_heads, heads, queries], and the VPU takes them all in one command.
struct AttentionBlocks {
  uint64_t kv_heads = 1;
  uint64_t heads = 1;  ///< Of each group.
  uint64_t queries = 1;
  uint64_t keys = 1;

  // Each K/V head's product is cut into a grid of MXU commands.
  uint64_t down = 1;
  uint64_t across = 1;

  constexpr uint64_t rows() const { return kv_heads * heads * queries; }
};

/// The rows of o that stay in VMEM while their keys stream past.
struct AttentionTask {
  uint64_t sequence = 0;
  Extent kv_heads;
  Extent heads;
  Extent queries;

  constexpr uint64_t rows() const { return kv_heads.size * heads.size * queries.size; }
};

/// Numbers the tasks: queries change fastest, then heads, K/V heads and sequences.
class AttentionTasks {
 public:
  constexpr AttentionTasks(const AttentionShape& shape, const AttentionBlocks& blocks)
      : shape_(shape),
        blocks_(blocks),
        query_blocks_(blocks_in(shape.q_len, blocks.queries)),
        sharing_keys_(query_blocks_ * blocks_in(shape.group, blocks.heads)),
        per_sequence_(sharing_keys_ * blocks_in(shape.kv_heads, blocks.kv_heads)) {}

  constexpr uint64_t size() const { return per_sequence_ * shape_.batch; }

  /// So many tasks in a row read the same heads of K and V.
  constexpr uint64_t sharing_keys() const { return sharing_keys_; }

  constexpr AttentionTask operator[](uint64_t index) const {
    return {index / per_sequence_, block_of(shape_.kv_heads, blocks_.kv_heads, index % per_sequence_ / sharing_keys_),
            block_of(shape_.group, blocks_.heads, index % sharing_keys_ / query_blocks_),
            block_of(shape_.q_len, blocks_.queries, index % query_blocks_)};
  }

 private:
  const AttentionShape& shape_;
  const AttentionBlocks& blocks_;
  uint64_t query_blocks_;
  uint64_t sharing_keys_;
  uint64_t per_sequence_;
};

/// Where each buffer is in VMEM. All but the accumulator come twice, `half` apart.
struct AttentionVmem {
  Address queries, keys, values, scores, weights, partial, output, allowed, top, total, decay;
  uint64_t half;
  Address accumulator;
  uint64_t bytes;

  constexpr AttentionVmem(const AttentionShape& shape, const AttentionBlocks& blocks, bool masked) {
    Address next = map::kVmem;
    const auto take = [&next](uint64_t size) { return (next += map::vmem_aligned(size)) - map::vmem_aligned(size); };
    const uint64_t rows = blocks.rows();
    queries = take(rows * shape.token_bytes());
    keys = take(blocks.kv_heads * blocks.keys * shape.token_bytes());
    values = take(blocks.kv_heads * blocks.keys * shape.token_bytes());
    scores = take(rows * blocks.keys * sizeof(float));
    weights = take(rows * blocks.keys * size_of(shape.type));
    partial = take(rows * shape.dim * sizeof(float));
    output = take(rows * shape.token_bytes());
    allowed = take(masked ? rows * smaller(blocks.keys, shape.q_len) : 0);
    top = take(rows * sizeof(float));
    total = take(rows * sizeof(float));
    decay = take(rows * sizeof(float));
    half = next - map::kVmem;
    accumulator = next + half;
    bytes = 2 * half + rows * shape.dim * sizeof(float);
  }
};

/// K or V in device memory.
struct KvAddresses {
  Address pages = 0;  ///< [pages, kv_heads, page_size, dim].
  Address fresh = 0;  ///< [batch, kv_heads, q_len, dim]: the tokens to append first, or 0.
};

/// One core's part of an attention. An address of 0 means that there is no such buffer.
struct AttentionArguments {
  static constexpr unsigned kSemaphores = 8;

  AttentionShape shape{};
  AttentionBlocks blocks{};
  Extent tasks{};
  Address q = 0;
  Address o = 0;
  KvAddresses k{};
  KvAddresses v{};
  uint64_t page_size = 0;
  Address page_table = 0;    ///< i32 [batch, pages of kv_len]. Without one, page n holds all of sequence n.
  Address lengths = 0;       ///< i32 [batch].
  Address mask = 0;          ///< bool [q_len, q_len], for each sequence's last q_len keys.
  uint64_t mask_stride = 0;  ///< From one sequence's mask to the next.
  Address scores = 0;        ///< f32 [batch, heads, q_len, kv_len]. With it, all scores are stored before any is used.
  float scale = 0;           ///< From q . k to the power of 2 that is its weight.
};

}  // namespace systole::hal
