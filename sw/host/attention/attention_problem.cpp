#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <systole/common/errors.hpp>
#include <systole/host/attention/attention_problem.hpp>
#include <utility>

namespace systole {
namespace {

DataType type_of(const WorkloadRequest& request) {
  if (const auto asked = request.type("dtype")) {
    if (!hal::is_float(*asked)) {
      throw InputError(fmt::format("--dtype {}: attention takes f32, bf16, f16, f8e4m3 or f8e5m2", name_of(*asked)));
    }
    return *asked;
  }
  const DataType of_files = request.type_of_files({"q", "k", "v"}).value_or(DataType::kBf16);
  return hal::is_float(of_files) ? of_files : DataType::kBf16;
}

hal::AttentionShape shape_of(const WorkloadRequest& request) {
  request.expect_axes("q", {"batch", "heads", "q-len", "head-dim"});
  request.expect_axes("k", {"batch", "kv-heads", "kv-len", "head-dim"});
  request.expect_axes("v", {"batch", "kv-heads", "kv-len", "head-dim"});
  request.expect_axes("lengths", {"batch"});
  const std::uint64_t heads = request.size("heads", {{"q", 1}});
  const std::uint64_t kv_heads = request.size("kv-heads", {{"k", 1}, {"v", 1}}, heads);
  if (heads % kv_heads != 0) {
    throw InputError(fmt::format("{} heads cannot share {} kv-heads equally; --heads must be a multiple of --kv-heads",
                                 heads, kv_heads));
  }
  const std::uint64_t keys = request.size("kv-len", {{"k", 2}, {"v", 2}}, 0);
  const std::uint64_t queries = request.size("q-len", {{"q", 2}}, keys == 0 ? std::nullopt : std::optional(keys));
  return {
      .batch = request.size("batch", {{"q", 0}, {"k", 0}, {"v", 0}, {"lengths", 0}}, 1),
      .kv_heads = kv_heads,
      .group = heads / kv_heads,
      .q_len = queries,
      .kv_len = keys == 0 ? queries : keys,
      .dim = request.size("head-dim", {{"q", 3}, {"k", 3}, {"v", 3}}),
      .type = type_of(request),
      .causal = request.has("causal"),
  };
}

Tensor read_mask(const WorkloadRequest::InputFile& file, const hal::AttentionShape& shape) {
  const Shape shared{shape.q_len, shape.q_len};
  const Shape batched{shape.batch, shape.q_len, shape.q_len};
  if (file.shape != shared && file.shape != batched) {
    throw InputError(fmt::format("{}: the shape is {}, but mask must be [q-len, q-len], {}, or with a batch axis {}",
                                 file.path, to_text(file.shape), to_text(shared), to_text(batched)));
  }
  return file.read(DataType::kBool);
}

std::vector<std::int32_t> read_lengths(const WorkloadRequest::InputFile& file, std::uint64_t least,
                                       std::uint64_t most) {
  std::vector<std::int32_t> lengths = integers_of(file.read(DataType::kI32));
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    if (std::cmp_less(lengths[i], least) || std::cmp_greater(lengths[i], most)) {
      throw InputError(fmt::format("{}: lengths[{}] is {}; it must be from {}{} to kv-len, {}", file.path, i,
                                   lengths[i], least, least > 0 ? " (it counts the tokens that --append-kv adds)" : "",
                                   most));
    }
  }
  return lengths;
}

/// Of one head.
std::uint64_t pairs_seen(const AttentionProblem& problem, std::uint64_t sequence) {
  const std::uint64_t queries = problem.shape.q_len;
  const std::uint64_t length = problem.length(sequence);
  const std::uint64_t fresh = std::min(length, queries);
  std::uint64_t pairs = queries * (length - fresh);
  if (!problem.mask) {
    return pairs + (problem.shape.causal ? fresh * (fresh + 1) / 2 : queries * fresh);
  }
  for (std::uint64_t query = 0; query < queries; ++query) {
    for (std::uint64_t key = length - fresh; key < length; ++key) {
      pairs += problem.sees(sequence, query, key) ? 1U : 0U;
    }
  }
  return pairs;
}

}  // namespace

AttentionProblem AttentionProblem::from(const WorkloadRequest& request) {
  AttentionProblem problem{
      .shape = shape_of(request), .page_size = request.size("page-size", {}, 0), .append = request.has("append-kv")};
  const hal::AttentionShape& shape = problem.shape;
  if (problem.append && shape.q_len > shape.kv_len) {
    throw InputError(fmt::format("--append-kv: kv-len counts the new tokens, so it must be at least q-len, {}, not {}",
                                 shape.q_len, shape.kv_len));
  }
  if (const auto file = request.inputs.find("lengths"); file != request.inputs.end()) {
    problem.lengths = read_lengths(file->second, problem.append ? shape.q_len : 0, shape.kv_len);
  }
  if (const auto file = request.inputs.find("mask"); file != request.inputs.end()) {
    problem.mask = read_mask(file->second, shape);
  }
  return problem;
}

float AttentionProblem::scale() const {
  return static_cast<float>(std::numbers::log2e / std::sqrt(static_cast<double>(shape.dim)));
}

bool AttentionProblem::sees(std::uint64_t sequence, std::uint64_t query, std::uint64_t key) const {
  const std::uint64_t keys = length(sequence);
  if (key >= shape.reach(keys, query + 1)) {
    return false;
  }
  return !mask || key + shape.q_len < keys ||
         mask->bytes[sequence * mask_stride() + query * shape.q_len + (key + shape.q_len - keys)] != std::byte{};
}

std::uint64_t AttentionProblem::flops() const {
  const bool alike = lengths.empty() && mask_stride() == 0;
  std::uint64_t pairs = pairs_seen(*this, 0) * (alike ? shape.batch : 1);
  for (std::uint64_t sequence = 1; !alike && sequence < shape.batch; ++sequence) {
    pairs += pairs_seen(*this, sequence);
  }
  return 4 * pairs * heads() * shape.dim;
}

std::string AttentionProblem::summary() const {
  return fmt::format("batch {}, heads {}, kv-heads {}, q-len {}, kv-len {}{}, head-dim {}, {}{}{}", shape.batch,
                     heads(), shape.kv_heads, shape.q_len, lengths.empty() ? "" : "up to ", shape.kv_len, shape.dim,
                     name_of(shape.type), shape.causal ? ", causal" : "", mask ? ", masked" : "");
}

std::vector<std::int32_t> integers_of(const Tensor& tensor) {
  std::vector<std::int32_t> integers(element_count(tensor.shape));
  std::memcpy(integers.data(), tensor.bytes.data(), tensor.bytes.size());
  return integers;
}

Tensor tensor_of(std::span<const std::int32_t> integers, const Shape& shape) {
  const std::span bytes = std::as_bytes(integers);
  return {DataType::kI32, shape, {bytes.begin(), bytes.end()}};
}

}  // namespace systole
