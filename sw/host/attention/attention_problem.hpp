#pragma once

#include <systole/hal/kernels/attention_arguments.hpp>
#include <systole/host/workload.hpp>

namespace systole {

/// What a user asked of `attention`, on whatever platform.
struct AttentionProblem {
  hal::AttentionShape shape;
  std::vector<std::int32_t> lengths{};  ///< Of each sequence. Empty if all have kv_len keys.
  std::optional<Tensor> mask{};         ///< bool [q_len, q_len], or [batch, q_len, q_len].
  std::uint64_t page_size = 0;          ///< 0 if the cache is not paged.
  bool append = false;

  /// Throws InputError for options and files that make no sense together.
  static AttentionProblem from(const WorkloadRequest& request);

  std::uint64_t heads() const { return shape.kv_heads * shape.group; }
  std::uint64_t length(std::uint64_t sequence) const {
    return lengths.empty() ? shape.kv_len : static_cast<std::uint64_t>(lengths[sequence]);
  }

  /// From one sequence's mask to the next.
  std::uint64_t mask_stride() const { return mask && mask->shape.size() == 3 ? shape.q_len * shape.q_len : 0; }

  /// What the kernels multiply a score by, before they raise 2 to it.
  float scale() const;

  bool sees(std::uint64_t sequence, std::uint64_t query, std::uint64_t key) const;

  /// Of both products, for the keys that each query sees.
  std::uint64_t flops() const;

  std::string summary() const;
};

/// To and from i32 tensors.
std::vector<std::int32_t> integers_of(const Tensor& tensor);
Tensor tensor_of(std::span<const std::int32_t> integers, const Shape& shape);

}  // namespace systole
