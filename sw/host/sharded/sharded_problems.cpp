#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/sharded/sharded_problems.hpp>
#include <tuple>

namespace systole {
namespace {

/// `padded` is the whole's shape, but for dimensions that must hold whole shards.
Buffer shard_of(std::string name, DataType type, Buffer::Role role, const Shape& whole, Shape padded, std::size_t axis,
                unsigned ranks) {
  padded[axis] = ceil_div(whole[axis], ranks);
  Buffer buffer{std::move(name), type, padded, role};
  buffer.spread = Buffer::Spread::split(whole, axis, padded[axis]);
  return buffer;
}

}  // namespace

ShardedMatmul ShardedMatmul::from(const WorkloadRequest& request, const hal::MxuCommand& product) {
  const auto bytes = [](std::uint64_t rows, std::uint64_t cols, DataType type) {
    return real(rows) * real(cols) * real(hal::size_of(type));
  };
  const std::array moved{bytes(product.k, product.n, product.type), bytes(product.m, product.k, product.type),
                         bytes(product.m, product.n, hal::sum_type(product.type))};
  auto axis = static_cast<std::size_t>(std::ranges::min_element(moved) - moved.begin());
  if (const auto given = request.options.find("shard"); given != request.options.end()) {
    axis = given->second.size() == 1 ? std::string_view("mnk").find(lower_case(given->second)) : moved.size();
    if (axis >= moved.size()) {
      throw InputError(fmt::format("--shard {}: give m, n or k", in_quotes(given->second)));
    }
  }
  return {product, static_cast<Axis>(axis), request.slice.chips()};
}

std::string ShardedMatmul::note() const {
  if (axis == Axis::kK) {
    return fmt::format("k is sharded, {} to each of {} chips; the sums travel as {}, and each chip gets {} rows of c",
                       shard(product.k), ranks, name_of(hal::sum_type(product.type)), shard(product.m));
  }
  const bool rows = axis == Axis::kM;
  return fmt::format("{} is sharded, {} to each of {} chips; {} starts in shards too, and is gathered",
                     rows ? "m" : "n", shard(rows ? product.m : product.n), ranks, rows ? "b" : "a");
}

std::vector<Buffer> ShardedMatmul::buffers() const {
  using enum Buffer::Role;
  const auto [m, n, k] = std::tuple(product.m, product.n, product.k);
  const bool transposed = product.transpose_b != 0;
  const Shape b = transposed ? Shape{n, k} : Shape{k, n};
  const Shape padded_a{shard(m) * ranks, k};
  const Shape padded_c{shard(m) * ranks, axis == Axis::kM ? shard(n) * ranks : n};
  return {shard_of("a", product.type, kInput, {m, k}, padded_a, axis == Axis::kK ? 1 : 0, ranks),
          shard_of("b", product.type, kInput, b, b, (axis == Axis::kK) == transposed ? 1 : 0, ranks),
          shard_of("c", product.out_type, kOutput, {m, n}, padded_c, axis == Axis::kN ? 1 : 0, ranks)};
}

ShardedAttention ShardedAttention::from(const WorkloadRequest& request) {
  for (const char* option : {"page-size", "append-kv"}) {
    if (request.has(option)) {
      throw InputError(fmt::format("--{}: ring attention keeps no cache; leave out this or --slice", option));
    }
  }
  for (const char* buffer : {"mask", "lengths", "page_table"}) {
    if (request.inputs.contains(buffer)) {
      throw InputError(fmt::format("--in {}: ring attention takes only q, k and v; leave out this or --slice", buffer));
    }
  }
  return {AttentionProblem::from(request), request.slice.chips()};
}

std::vector<Buffer> ShardedAttention::buffers() const {
  using enum Buffer::Role;
  const hal::AttentionShape& shape = whole.shape;
  const Shape q{shape.batch, whole.heads(), shape.q_len, shape.dim};
  const Shape kv{shape.batch, shape.kv_heads, shape.kv_len, shape.dim};
  return {shard_of("q", shape.type, kInput, q, q, 2, ranks), shard_of("k", shape.type, kInput, kv, kv, 2, ranks),
          shard_of("v", shape.type, kInput, kv, kv, 2, ranks), shard_of("o", shape.type, kOutput, q, q, 2, ranks)};
}

Job ShardedAttention::job() const {
  Job job;
  job.name = "attention";
  job.summary = whole.summary();
  job.buffers = buffers();
  job.flops = whole.flops();
  job.flop_type = whole.shape.type;
  job.notes = {fmt::format("each of {} chips has {} queries and {} keys", ranks, queries(), keys())};
  return job;
}

}  // namespace systole
