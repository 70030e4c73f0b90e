#pragma once

// What every attention kernel is told, and how a block finds its part.
#include "../../hal/kernels/gpu_attention_tiles.hpp"
#include "../cuda/cuda.cuh"

namespace systole::gpu {

/// K or V, as [pages, kv_heads, page_size, dim]. Without a table, page n holds sequence n.
struct Cache {
  const int* page_table;
  const int* lengths;  ///< Null if every sequence has kv_len keys.
  unsigned kv_heads;
  unsigned kv_len;
  unsigned page_size;
  unsigned pages;  ///< In a row of the table.

  SYSTOLE_DEVICE int length(unsigned sequence) const {
    return lengths != nullptr ? __ldg(lengths + sequence) : static_cast<int>(kv_len);
  }

  SYSTOLE_DEVICE unsigned page(unsigned sequence, unsigned key) const {
    return page_table != nullptr ? __ldg(page_table + (sequence * pages + key / page_size)) : sequence;
  }

  /// Counted in rows of dim elements.
  SYSTOLE_DEVICE unsigned row(unsigned page, unsigned kv_head, unsigned key) const {
    return (page * kv_heads + kv_head) * page_size + key % page_size;
  }
};

struct Problem {
  Cache cache;
  const uint8_t* mask;  ///< Null if there is none.
  size_t mask_stride;   ///< From one sequence's to the next.
  unsigned batch;
  unsigned group;  ///< Heads of q that share a kv-head.
  unsigned q_len;
  unsigned dim;
  unsigned causal;
  unsigned tiles;    ///< Of each kv-head of a sequence.
  unsigned section;  ///< The kv-heads whose tiles run together.
  float scale;       ///< Of the scores, for a base of 2.

  /// Unless it is null, it gets each row's greatest score and the sum of its weights, with which o can be merged with
  /// that of other keys.
  float2* row_statistics;

  /// For a part of a causal problem, how far the last query is past the last key. Only kernels that are compiled with
  /// SYSTOLE_PART look at it, so that the others pay nothing.
  int ahead;

  /// Of q and o, counted in rows of dim elements.
  SYSTOLE_DEVICE unsigned rows() const { return batch * cache.kv_heads * group * q_len; }
};

/// One block's part. Blocks start in the order of their numbers. They go through the kv-heads a section at a time, so
/// that K and V stay in L2; within a section the last tiles, which a causal mask makes the longest, come first.
class Task {
 public:
  SYSTOLE_DEVICE explicit Task(const Problem& problem) : problem(problem) {
    const unsigned start = blockIdx.x / (problem.section * problem.tiles) * problem.section;
    const unsigned within = blockIdx.x - start * problem.tiles;
    const unsigned heads = min(problem.section, problem.batch * problem.cache.kv_heads - start);
    tile = problem.tiles - 1 - within / heads;
    const unsigned of_all = start + within % heads;
    sequence = of_all / problem.cache.kv_heads;
    kv_head = of_all % problem.cache.kv_heads;
    first_head = of_all * problem.group;
    length = problem.cache.length(sequence);
  }

  /// How many keys a query reaches. It may be negative.
  SYSTOLE_DEVICE int reach(unsigned query) const {
#ifdef SYSTOLE_PART
    return min(first_new() + problem.ahead + static_cast<int>(query) + 1, length);
#else
    return problem.causal != 0 ? first_new() + static_cast<int>(query) + 1 : length;
#endif
  }

  /// The first key that the mask covers. It may be negative.
  SYSTOLE_DEVICE int first_new() const { return length - static_cast<int>(problem.q_len); }

  /// Steps of so many keys that cover what a query reaches.
  SYSTOLE_DEVICE unsigned steps(unsigned query, unsigned keys) const {
    return ceil_div(static_cast<unsigned>(max(reach(query), 0)), keys);
  }

  /// There must be a mask. Only the result depends on its values.
  SYSTOLE_DEVICE bool mask_allows(unsigned query, int key) const {
    const int column = key - first_new();
    const unsigned inside = min(max(column, 0), static_cast<int>(problem.q_len) - 1);
    return (column < 0) |
           (__ldg(problem.mask + sequence * problem.mask_stride + size_t{query} * problem.q_len + inside) != 0);
  }

  /// The cache's row for a key, or -1 if the sequence has no such key.
  SYSTOLE_DEVICE int cache_row(int key) const {
    const Cache& cache = problem.cache;
    return key >= 0 && key < length ? static_cast<int>(cache.row(cache.page(sequence, key), kv_head, key)) : -1;
  }

  // A packed row is one head of one query. The heads change fastest, so that a tile covers few queries.
  SYSTOLE_DEVICE unsigned packed_rows() const { return problem.group * problem.q_len; }
  SYSTOLE_DEVICE unsigned query_of(unsigned packed) const { return min(packed / problem.group, problem.q_len - 1); }

  /// The row of q and o, or -1 past the last.
  SYSTOLE_DEVICE int row_of(unsigned packed) const {
    const unsigned row = (first_head + packed % problem.group) * problem.q_len + packed / problem.group;
    return packed < packed_rows() ? static_cast<int>(row) : -1;
  }

  const Problem& problem;
  unsigned tile;
  unsigned sequence;
  unsigned kv_head;
  unsigned first_head;  ///< Of q, counted over all sequences.
  int length;
};

}  // namespace systole::gpu
