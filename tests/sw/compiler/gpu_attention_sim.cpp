// Windows and pages, which only language models' graphs have, and those have no values.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/graph/builder.hpp>
#include <systole/gpu/gpu_chip.hpp>
#include <systole/host/gpu/launch_runner.hpp>
#include <systole/host/gpu/parameters.hpp>
#include <systole/host/host_port.hpp>

namespace systole::compiler {
namespace {

struct CacheCase {
  ptx::Architecture architecture;
  std::uint64_t queries;
  std::uint64_t keys;
  std::uint64_t window;
  std::uint64_t page_size;
  bool shipped;
};

class CachedAttentionOnGpu : public testing::TestWithParam<CacheCase> {
 protected:
  static constexpr std::uint64_t kBatch = 2;
  static constexpr std::uint64_t kHeads = 2;
  static constexpr std::uint64_t kGroup = 3;
  static constexpr std::uint64_t kDim = 32;
  static constexpr float kScale = 0.5F;

  template <class T>
  static Tensor tensor_with(DataType type, const Shape& shape, const std::vector<T>& values) {
    Tensor tensor = Tensor::zeros(type, shape);
    std::memcpy(tensor.bytes.data(), values.data(), tensor.bytes.size());
    return tensor;
  }

  /// Eighths, which bf16 holds.
  Value operand(std::vector<float>& values, const Shape& shape) {
    values.resize(element_count(shape));
    std::ranges::generate(values, [this] { return static_cast<float>(random_() % 17) / 8 - 1; });
    return builder_.convert(builder_.constant(tensor_with(DataType::kF32, shape, values)), DataType::kBf16);
  }

  Graph graph() {
    const Shape cache{kBatch * pages_each_, kHeads, page_, kDim};
    Values operands{operand(q_, {kBatch, kHeads, kGroup, its_.queries, kDim}), operand(k_, cache), operand(v_, cache)};
    for (std::uint64_t page = 0; page < cache[0]; ++page) {
      table_.push_back(static_cast<std::int32_t>(its_.page_size == 0 ? page : cache[0] - 1 - page));
    }
    if (its_.page_size != 0) {
      operands.push_back(builder_.constant(tensor_with(DataType::kI32, {kBatch, pages_each_}, table_)));
    }
    const AttentionForm form{.scale = kScale,
                             .causal = its_.keys - its_.queries,
                             .window = its_.window == 0 ? std::nullopt : std::optional(its_.window),
                             .page_size = its_.page_size,
                             .keys = its_.keys};
    builder_.output({"o", builder_.convert(builder_.attention(form, operands), DataType::kBf16)});
    return std::move(builder_).finish();
  }

  std::vector<double> expected_row(std::uint64_t row) const {
    const std::uint64_t head = row / its_.queries / kGroup;
    const std::uint64_t end = its_.keys - its_.queries + row % its_.queries + 1;
    std::vector<double> sums(kDim);
    double total = 0;
    for (std::uint64_t key = its_.window == 0 ? 0 : end - std::min(end, its_.window); key < end; ++key) {
      const auto page = static_cast<std::uint64_t>(table_[head / kHeads * pages_each_ + key / page_]);
      const std::uint64_t start = ((page * kHeads + head % kHeads) * page_ + key % page_) * kDim;
      double score = 0;
      for (std::uint64_t i = 0; i < kDim; ++i) {
        score += q_[row * kDim + i] * k_[start + i];
      }
      total += std::exp(kScale * score);
      for (std::uint64_t i = 0; i < kDim; ++i) {
        sums[i] += std::exp(kScale * score) * v_[start + i];
      }
    }
    std::ranges::for_each(sums, [&](double& sum) { sum /= total; });
    return sums;
  }

  const CacheCase its_ = GetParam();

 private:
  const std::uint64_t page_ = its_.page_size == 0 ? its_.keys : its_.page_size;
  const std::uint64_t pages_each_ = ceil_div(its_.keys, page_);
  std::mt19937 random_{1};
  Builder builder_;
  std::vector<float> q_;
  std::vector<float> k_;
  std::vector<float> v_;
  std::vector<std::int32_t> table_;
};

TEST_P(CachedAttentionOnGpu, SeesTheKeysOfItsWindowInTheirPages) {
  GpuConfig gpu{.sm_count = 4};
  gpu.sm.architecture = its_.architecture;
  Job job = compile(graph(), {}, gpu);
  EXPECT_EQ(std::ranges::any_of(std::get<GpuLaunch>(job.launch),
                                [](const GpuStep& step) { return !std::get<KernelCall>(step.work).generated; }),
            its_.shipped);
  const BoundLaunch bound = bind_launch(job, gpu);
  GpuChip chip("gpu", gpu);
  HostPort host("host", chip);
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
  for (const Buffer& buffer : job.buffers) {
    if (buffer.contents) {
      host.upload(buffer, *buffer.contents);
    }
  }
  LaunchRunner runner(job, bound, gpu, chip, [](const std::string& why) { FAIL() << why; });
  runner.start(host);
  sc_core::sc_start();

  const Tensor result = host.download(buffer_named(job.buffers, "o"));
  for (std::uint64_t row = 0; row < kBatch * kHeads * kGroup * its_.queries; ++row) {
    const std::vector<double> expected = expected_row(row);
    for (std::uint64_t i = 0; i < kDim; ++i) {
      std::uint16_t bits = 0;
      std::memcpy(&bits, &result.bytes[2 * (row * kDim + i)], 2);
      ASSERT_NEAR(std::bit_cast<float>(std::uint32_t{bits} << 16U), expected[i], 0.01) << "row " << row;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Forms, CachedAttentionOnGpu,
                         testing::Values(CacheCase{90, 100, 330, 70, 0, false}, CacheCase{80, 60, 60, 9, 12, false},
                                         CacheCase{90, 1, 500, 300, 16, false}, CacheCase{90, 50, 150, 0, 16, true},
                                         CacheCase{80, 1, 300, 0, 8, true}));

}  // namespace
}  // namespace systole::compiler
