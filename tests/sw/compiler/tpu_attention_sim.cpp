// Paged and windowed attention on TPUs, against the definition. No importer that has values makes a paged step.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/graph/builder.hpp>
#include <systole/host/compiled_steps.hpp>
#include <systole/host/host_port.hpp>
#include <systole/host/random_tensor.hpp>
#include <systole/host/shipped.hpp>
#include <systole/numerics/convert.hpp>

namespace systole::compiler {
namespace {

double element_at(const Tensor& tensor, std::uint64_t index) {
  return load_element(tensor.type, &tensor.bytes[index * hal::size_of(tensor.type)]);
}

/// Seeded sizes and inputs. Sequences have a page to spare, and their pages are shuffled.
class CachedAttention {
 public:
  CachedAttention(Builder& builder, unsigned seed) : random_(seed), name_(std::to_string(seed)) {
    rows_ = {from(1, 3), from(1, 3), from(1, 3), seed % 2 == 0 ? 1 : from(2, 40), from(1, 3) * 8};
    form_ = {.scale = 2, .soft_cap = seed % 5 == 0 ? 3.0F : 0.0F};
    form_.keys = rows_[3] + from(0, 90);
    form_.causal = form_.keys - rows_[3];
    form_.window = seed % 3 == 0 ? std::nullopt : std::optional(from(1, form_.keys));
    form_.page_size = seed % 8 < 6 ? from(1, 12) : 0;
    page_ = form_.page_size > 0 ? form_.page_size : form_.keys;
    const std::uint64_t each = form_.page_size > 0 ? ceil_div(form_.keys, page_) + 1 : 1;
    std::vector<std::int32_t> pages(rows_[0] * each);
    std::iota(pages.begin(), pages.end(), 0);
    for (std::size_t i = pages.size(); i > 1 && form_.page_size > 0; --i) {
      std::swap(pages[i - 1], pages[random_() % i]);
    }
    const std::span bytes = std::as_bytes(std::span(pages));
    table_ = {DataType::kI32, {rows_[0], each}, {bytes.begin(), bytes.end()}};
    const Shape cache{pages.size(), rows_[1], page_, rows_[4]};
    q_ = random_tensor({"q", DataType::kBf16, rows_, Buffer::Role::kInput}, seed);
    k_ = random_tensor({"k", DataType::kBf16, cache, Buffer::Role::kInput}, seed);
    v_ = random_tensor({"v", DataType::kBf16, cache, Buffer::Role::kInput}, seed);
    Values operands{builder.constant(q_), builder.constant(k_), builder.constant(v_)};
    if (form_.page_size > 0) {
      operands.push_back(builder.constant(table_));
    }
    builder.output({.name = name_, .value = builder.attention(form_, operands)});
  }

  const std::string& name() const { return name_; }

  double largest_error(const Tensor& got) const {
    double largest = 0;
    for (std::uint64_t row = 0; row < element_count(rows_) / rows_[4]; ++row) {
      const std::vector<double> wanted = result(row);
      for (std::uint64_t d = 0; d < rows_[4]; ++d) {
        const double error = std::abs(element_at(got, row * rows_[4] + d) - wanted[d]);
        largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
      }
    }
    return largest;
  }

 private:
  std::uint64_t from(std::uint64_t least, std::uint64_t most) { return least + random_() % (most - least + 1); }

  std::vector<double> result(std::uint64_t row) const {
    const std::uint64_t dim = rows_[4];
    const std::uint64_t head = row / (rows_[2] * rows_[3]);
    const std::uint64_t end = form_.keys - rows_[3] + row % rows_[3] + 1;
    std::vector<double> sums(dim);
    double total = 0;
    for (std::uint64_t key = end - std::min(end, form_.window.value_or(end)); key < end; ++key) {
      const auto page = static_cast<std::uint64_t>(element_at(table_, head / rows_[1] * table_.shape[1] + key / page_));
      const std::uint64_t start = ((page * rows_[1] + head % rows_[1]) * page_ + key % page_) * dim;
      double score = 0;
      for (std::uint64_t d = 0; d < dim; ++d) {
        score += form_.scale * element_at(q_, row * dim + d) * element_at(k_, start + d);
      }
      const double weight = std::exp(form_.soft_cap > 0 ? form_.soft_cap * std::tanh(score / form_.soft_cap) : score);
      total += weight;
      for (std::uint64_t d = 0; d < dim; ++d) {
        sums[d] += weight * element_at(v_, start + d);
      }
    }
    std::ranges::for_each(sums, [total](double& sum) { sum /= total; });
    return sums;
  }

  std::mt19937_64 random_;
  std::string name_;
  Shape rows_;  ///< Of q.
  AttentionForm form_;
  std::uint64_t page_ = 0;  ///< Without pages, a sequence is one.
  Tensor table_;
  Tensor q_;
  Tensor k_;
  Tensor v_;
};

void expect_cached_attention(const PlatformConfig& config) {
  constexpr unsigned kSeeds = 24;
  Builder builder;
  std::vector<CachedAttention> problems;
  problems.reserve(kSeeds);
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    problems.emplace_back(builder, seed);
  }
  const Job job = compile(std::move(builder).finish(), {}, config);
  const auto platform = job.compiled->joins_cores ? make_platform(config, Slice{}, true) : make_platform(config, true);
  HostPort host("host", *platform);
  platform->load_firmware(shipped_kernel("graph"));
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
  for (const Buffer& buffer : job.buffers) {
    if (buffer.contents) {
      host.upload(buffer, *buffer.contents);
    }
  }
  host.launch(job);
  sc_core::sc_start();
  for (const CachedAttention& problem : problems) {
    const auto result = std::ranges::find(job.buffers, problem.name(), &Buffer::name);
    ASSERT_NE(result, job.buffers.end());
    // Values are within ±1, and each weight is rounded to the 8 bits of a bf16.
    EXPECT_LE(problem.largest_error(host.download(*result)), 0x1p-8) << "seed " << problem.name();
  }
}

TEST(CachedAttention, IsRightInOnePass) { expect_cached_attention(shipped_platform("tpu-v5e", {})); }

TEST(CachedAttention, IsRightInManyBlocksOnTwoCores) {
  expect_cached_attention(
      shipped_platform("tpu-v4", {"mxu.rows=8", "mxu.cols=8", "vpu.lanes=8", "vpu.sublanes=2", "vmem.size=32KiB"}));
}

}  // namespace
}  // namespace systole::compiler
