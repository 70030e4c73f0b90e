#pragma once

#include <cstdint>
#include <string>
#include <systole/hal/mxu_registers.hpp>
#include <systole/host/attention/attention_problem.hpp>
#include <systole/host/job.hpp>
#include <vector>

// Work that is spread over a slice of any family. Each rank holds one shard of every tensor, and nothing is copied
// beforehand. Shards have one size: where that does not divide, the last are short or empty, and padded with zeros.
namespace systole {

struct ShardedMatmul {
  enum class Axis : std::uint8_t {
    kM,  ///< A rank has rows of a and makes those rows of c. It has columns of b, and needs all the others.
    kN,  ///< It has columns of b and makes those columns of c. It has rows of a, and needs all the others.
    kK,  ///< It has columns of a and those rows of b. The ranks' products are summed, and each gets rows of c.
  };

  hal::MxuCommand product{};  ///< The whole, without addresses.
  Axis axis = Axis::kM;
  unsigned ranks = 1;

  /// Throws InputError for a bad --shard.
  static ShardedMatmul from(const WorkloadRequest& request, const hal::MxuCommand& product);

  /// The length of a shard, along a dimension of this length.
  std::uint64_t shard(std::uint64_t length) const { return ceil_div(length, ranks); }

  /// a, b and c, with their spreads. A dimension that is not cut but meets one that is, is padded to whole shards: the
  /// columns of c with kM, and its rows with kN; the rows of a with kK.
  std::vector<Buffer> buffers() const;

  /// Who holds what, and what travels.
  std::string note() const;
};

/// q and o are cut along the queries, and k and v along the keys, in the order of the ranks.
struct ShardedAttention {
  AttentionProblem whole;  ///< It has no lengths, mask, pages or tokens to append.
  unsigned ranks = 1;

  /// Throws InputError for what cannot be sharded.
  static ShardedAttention from(const WorkloadRequest& request);

  std::uint64_t queries() const { return ceil_div(whole.shape.q_len, ranks); }
  std::uint64_t keys() const { return ceil_div(whole.shape.kv_len, ranks); }

  /// q, k, v and o, with their spreads.
  std::vector<Buffer> buffers() const;

  /// With its name, summary, flops and those buffers.
  Job job() const;
};

}  // namespace systole
