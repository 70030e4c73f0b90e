#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <systole/common/errors.hpp>
#include <systole/host/attention/attention_buffers.hpp>
#include <unordered_set>
#include <utility>

namespace systole {
namespace {

/// Where the tokens of k, or of v, are in its buffer.
struct Pages {
  hal::AttentionShape shape;
  std::uint64_t size;
  std::uint64_t per_sequence;
  std::uint64_t count;
  std::vector<std::int32_t> lengths;
  std::vector<std::int32_t> table{};  ///< Empty if page n holds sequence n.

  Bytes bytes() const { return dense_size(shape.type, {count, shape.kv_heads, size, shape.dim}); }

  /// Each sequence's last `held_back` tokens are not in the pages, but after them.
  void runs(std::uint64_t held_back, const Buffer::Layout::Visit& visit) const {
    const std::uint64_t token = shape.token_bytes();
    for (std::uint64_t row = 0; row < shape.batch * shape.kv_heads; ++row) {
      const std::uint64_t sequence = row / shape.kv_heads;
      const std::uint64_t cached =
          (lengths.empty() ? shape.kv_len : static_cast<std::uint64_t>(lengths[sequence])) - held_back;
      for (std::uint64_t start = 0; start < cached; start += size) {
        const std::uint64_t page =
            table.empty() ? sequence : static_cast<std::uint64_t>(table[sequence * per_sequence + start / size]);
        visit((row * shape.kv_len + start) * token, (page * shape.kv_heads + row % shape.kv_heads) * size * token,
              Bytes{std::min(size, cached - start) * token});
      }
      if (held_back > 0) {
        visit((row * shape.kv_len + cached) * token, bytes().count() + row * held_back * token,
              Bytes{held_back * token});
      }
    }
  }
};

/// std::shuffle differs between libraries, but the engine does not.
std::vector<std::int32_t> shuffled_pages(std::uint64_t count, std::uint64_t seed) {
  std::vector<std::int32_t> table(count);
  std::iota(table.begin(), table.end(), 0);
  std::mt19937_64 random(seed);
  for (std::size_t left = count; left > 1; --left) {
    std::swap(table[left - 1], table[random() % left]);
  }
  return table;
}

void read_table(const WorkloadRequest::InputFile& file, const AttentionProblem& problem, Pages& pages) {
  if (problem.page_size == 0) {
    throw InputError(fmt::format("{}: a page table needs --page-size", file.path));
  }
  const Shape wanted{problem.shape.batch, pages.per_sequence};
  if (file.shape != wanted) {
    throw InputError(fmt::format("{}: the shape is {}, but page_table must be [batch, pages in kv-len], {}", file.path,
                                 to_text(file.shape), to_text(wanted)));
  }
  pages.table = integers_of(file.read(DataType::kI32));
  pages.count = 1;
  std::unordered_set<std::int32_t> taken;
  for (std::uint64_t sequence = 0; sequence < problem.shape.batch; ++sequence) {
    for (std::uint64_t i = 0; i < ceil_div(problem.length(sequence), pages.size); ++i) {
      const std::int32_t page = pages.table[sequence * pages.per_sequence + i];
      if (page < 0 || !taken.insert(page).second) {
        throw InputError(
            fmt::format("{}: page_table[{}, {}] is {}; each page in use needs a number of its own, from 0 up",
                        file.path, sequence, i, page));
      }
      pages.count = std::max(pages.count, static_cast<std::uint64_t>(page) + 1);
    }
  }
}

}  // namespace

AttentionBuffers::AttentionBuffers(const AttentionProblem& problem, const WorkloadRequest& request,
                                   const std::vector<Buffer>& scratch, Bytes memory)
    : page_size_(problem.page_size != 0 ? problem.page_size : problem.shape.kv_len) {
  using enum Buffer::Role;
  const hal::AttentionShape& shape = problem.shape;
  const std::uint64_t per_sequence = ceil_div(shape.kv_len, page_size_);
  const auto pages =
      std::make_shared<Pages>(Pages{shape, page_size_, per_sequence, shape.batch * per_sequence, problem.lengths});
  if (const auto file = request.inputs.find("page_table"); file != request.inputs.end()) {
    read_table(file->second, problem, *pages);
  }
  pages_ = pages->count;

  const Shape queries{shape.batch, problem.heads(), shape.q_len, shape.dim};
  const Shape keys{shape.batch, shape.kv_heads, shape.kv_len, shape.dim};
  Buffer k{"k", shape.type, keys, kInput};
  Buffer v{"v", shape.type, keys, kInput};
  if (problem.page_size != 0 || problem.append) {
    const std::uint64_t fresh = problem.append ? shape.q_len : 0;
    k.layout = {pages->bytes() + dense_size(shape.type, {shape.batch, shape.kv_heads, fresh, shape.dim}),
                [pages, fresh](const auto& visit) { pages->runs(fresh, visit); },
                [pages](const auto& visit) { pages->runs(0, visit); }};
    v.layout = k.layout;
    fresh_offset_ = problem.append ? std::optional(pages->bytes()) : std::nullopt;
  }
  buffers_ = {{"q", shape.type, queries, kInput}, k, v, {"o", shape.type, queries, kOutput}};
  if (!problem.lengths.empty()) {
    buffers_.push_back(
        {"lengths", DataType::kI32, {shape.batch}, kControl, 0, tensor_of(problem.lengths, {shape.batch})});
  }
  if (problem.mask) {
    buffers_.push_back({"mask", DataType::kBool, problem.mask->shape, kInput, 0, problem.mask});
  }
  buffers_.insert(buffers_.end(), scratch.begin(), scratch.end());
  if (problem.page_size != 0) {
    buffers_.push_back({"page_table", DataType::kI32, {shape.batch, per_sequence}, kControl});
  }
  place_buffers(buffers_, memory);

  // Only now is the table known to be of a size worth building.
  if (problem.page_size != 0) {
    if (!std::in_range<std::int32_t>(pages->count - 1)) {
      throw InputError(fmt::format("--page-size {} makes {} pages, too many for an i32 table; use larger pages",
                                   page_size_, pages->count));
    }
    if (pages->table.empty()) {
      pages->table = shuffled_pages(pages->count, request.seed);
    }
    buffers_.back().contents = tensor_of(pages->table, buffers_.back().shape);
  }
}

Buffer AttentionBuffers::scores(const AttentionProblem& problem) {
  const hal::AttentionShape& shape = problem.shape;
  return {"scores", DataType::kF32, {shape.batch, problem.heads(), shape.q_len, shape.kv_len}, Buffer::Role::kOutput};
}

Address AttentionBuffers::address(std::string_view name) const {
  const auto found = std::ranges::find(buffers_, name, &Buffer::name);
  return found == buffers_.end() ? 0 : found->address;
}

hal::KvAddresses AttentionBuffers::cache(std::string_view name) const {
  return {address(name), fresh_offset_ ? address(name) + fresh_offset_->count() : 0};
}

}  // namespace systole
