#pragma once

#include <systole/host/attention/attention_problem.hpp>

namespace systole {

/// q, k, v and o; then page_table, lengths and mask if the problem has them; and the kernel's own `scratch`.
/// They are placed in device memory, and k and v are laid out as a cache: [pages, kv_heads, page_size, dim], and after
/// it any tokens to append, as [batch, kv_heads, q_len, dim].
class AttentionBuffers {
 public:
  AttentionBuffers(const AttentionProblem& problem, const WorkloadRequest& request, const std::vector<Buffer>& scratch,
                   Bytes memory);
  AttentionBuffers(const AttentionProblem& problem, const WorkloadRequest& request, bool stored_scores, Bytes memory)
      : AttentionBuffers(problem, request, stored_scores ? std::vector{scores(problem)} : std::vector<Buffer>{},
                         memory) {}

  /// The scratch of a kernel that stores the scores.
  static Buffer scores(const AttentionProblem& problem);

  const std::vector<Buffer>& all() const { return buffers_; }

  /// 0 if there is no such buffer.
  Address address(std::string_view name) const;
  hal::KvAddresses cache(std::string_view name) const;

  /// An unpaged cache is one page to a sequence.
  std::uint64_t page_size() const { return page_size_; }
  std::uint64_t pages() const { return pages_; }

 private:
  std::vector<Buffer> buffers_;
  std::uint64_t page_size_;
  std::uint64_t pages_ = 0;
  std::optional<Bytes> fresh_offset_;
};

}  // namespace systole
