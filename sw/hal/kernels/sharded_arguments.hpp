#pragma once

#include <systole/hal/kernels/attention_arguments.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>

namespace systole::hal {

/// A chip's place on a tour of the whole slice. Way 0 leads on along the tour, and way 1 back.
struct TourPlace {
  Address tour = 0;  ///< u32 [ranks].
  uint32_t ranks = 1;
  uint32_t position = 0;
  uint32_t neighbours[2]{};  ///< The ranks that each way leads to.
  uint64_t closed = 0;       ///< 1 if the tour's ends are neighbours.

  /// How many shards reach this chip, or leave it, by one way, when each takes its shortest way to every chip.
  constexpr uint32_t arriving(unsigned way) const {
    if (closed != 0) {
      return (ranks - way) / 2;
    }
    return way == 0 ? position : ranks - 1 - position;
  }

  constexpr uint32_t leaving(unsigned way) const {
    if (closed != 0) {
      return ranks / 2;
    }
    return arriving(1 - way) == 0 ? 0 : arriving(way) + 1;
  }

  /// Whether a shard from so far lies opposite on a closed tour. Half of it then takes either way.
  constexpr bool is_opposite(uint32_t distance) const { return closed != 0 && 2 * distance == ranks; }

  /// Where a shard comes from that has come so many steps by one way.
  constexpr uint32_t origin(unsigned way, uint32_t distance) const {
    return (position + (way == 0 ? ranks - distance : distance)) % ranks;
  }

  struct Visit {
    unsigned way;
    uint32_t distance;
  };

  /// The shards in the order of their arrival. Visit 0 is the chip's own.
  constexpr Visit visit(uint32_t index) const {
    const unsigned longer = arriving(1) > arriving(0) ? 1 : 0;
    const uint32_t both = arriving(1 - longer);
    return index <= 2 * both ? Visit{(index + 1) % 2, (index + 1) / 2} : Visit{longer, index - both};
  }
};

/// Shards that every chip needs, passed along the tour from device memory to device memory.
struct RelayArguments {
  static constexpr unsigned kSemaphores = 3;

  TourPlace place{};
  Address own[2]{};       ///< One tensor's shard, and another's or 0.
  Address gathered[2]{};  ///< Room for each rank's.
  uint64_t bytes = 0;
};

/// One core's part of a sharded product.
struct ShardedMatmulArguments {
  static constexpr unsigned kSemaphores = 29;

  enum class Method : uint64_t {
    kRelayShards,   ///< Multiply by each shard while the next are on their way.
    kPassSums,      ///< Add this chip's product to each block of c as it passes on its way to its owner.
    kGatherFirst,   ///< A collective, and then the products.
    kScatterAfter,  ///< The product, and then a collective.
  };

  /// Rank 0's block of the first lane, with the sums' type if they leave the chip, and in `gathered` if that is used.
  MatmulArguments block{};
  Method method = Method::kRelayShards;
  RelayArguments relay{};

  // From one rank's block to the next.
  uint64_t blocks = 1;
  uint64_t a_step = 0;
  uint64_t b_step = 0;
  uint64_t c_step = 0;

  // Sums go round in lanes: stretches of c's columns, which take the two ways in turn.
  uint64_t lanes = 1;
  uint64_t lane_cols = 0;
  uint64_t cols_left = 0;  ///< From this core's first in the first lane, to c's last.

  /// Where the finished sums go: this core's corner of the first lane, or with kScatterAfter all of this chip's c.
  Matrix c{};
  uint64_t c_type = 0;

  Address collective = 0;  ///< The first core's CollectiveArguments.
  uint64_t narrowed = 0;   ///< Elements of the collective's output that are then converted into c.
  uint64_t narrow_block = 0;
};

/// One core's part of ring attention.
struct RingAttentionArguments {
  static constexpr unsigned kSemaphores = AttentionArguments::kSemaphores + RelayArguments::kSemaphores;

  /// A task's state is its undivided sums, and then each row's greatest score and total weight. VMEM holds so many.
  static constexpr unsigned kStatesIn = 3;
  static constexpr unsigned kStatesOut = 2;

  AttentionArguments shard{};  ///< This chip's queries, with one shard of the keys.
  RelayArguments relay{};
  uint64_t kv_len = 0;    ///< Of the whole sequence.
  int64_t last_seen = 0;  ///< With a causal mask, the keys that this chip's last query sees, were there no end to them.
  Address states = 0;     ///< One for each task.
  Address later = 0;      ///< u32 [ranks]: for each visit, the least rank among those after it, or else `ranks`.

  constexpr uint64_t state_bytes(uint64_t rows) const { return rows * (shard.shape.dim + 2) * sizeof(float); }
  constexpr uint64_t state_slot() const { return map::vmem_aligned(state_bytes(shard.blocks.rows())); }
  constexpr uint64_t states_in_vmem() const { return AttentionVmem(shard.shape, shard.blocks, false).bytes; }
  constexpr uint64_t vmem_bytes() const { return states_in_vmem() + (kStatesIn + kStatesOut) * state_slot(); }
};

}  // namespace systole::hal
