#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <systole/host/vector/vector_check.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

constexpr std::uint64_t kDepth = 8;

Tensor row_of(DataType type, const std::vector<double>& values) {
  Tensor tensor = Tensor::zeros(type, {1, values.size()});
  for (std::size_t i = 0; i < values.size(); ++i) {
    store_element(type, values[i], &tensor.bytes[i * hal::size_of(type)]);
  }
  return tensor;
}

Tensor floats(const std::vector<double>& values) { return row_of(DataType::kF32, values); }

TEST(VectorCheck, SoftmaxAllowsAFewUlpsAndNoWeightOnAMaskedEntry) {
  const Tensor x = floats({1000, 1000, -std::numeric_limits<double>::infinity()});
  const auto check = [&](const std::vector<double>& y) { return check_softmax({{"x", x}, {"y", floats(y)}}, kDepth); };
  EXPECT_FALSE(check({0.5 + 0x1p-23, 0.5, 0}));
  EXPECT_TRUE(check({0.5 + 0x1p-20, 0.5, 0}));
  EXPECT_TRUE(check({0.5, 0.5, 0x1p-149}));
  EXPECT_TRUE(check({0.5, std::nan(""), 0}));
}

TEST(VectorCheck, RmsNormNoticesAMissingEpsilonOrGain) {
  const auto check = [](double y) {
    return check_rmsnorm({{"x", floats({0.25, 0.25})}, {"w", floats({1, 2})}, {"y", floats({y, 2 * y})}}, kDepth);
  };
  EXPECT_FALSE(check(0.25 / std::sqrt(0.062501)));
  EXPECT_TRUE(check(1));
  EXPECT_TRUE(check_rmsnorm({{"x", floats({100})}, {"w", floats({2})}, {"y", floats({1})}}, kDepth));
}

TEST(VectorCheck, SumsRoundToEvenOrWrap) {
  const auto check = [](DataType type, double x, double w, double y) {
    return check_add({{"x", row_of(type, {x})}, {"w", row_of(type, {w})}, {"y", row_of(type, {y})}});
  };
  EXPECT_FALSE(check(DataType::kBf16, 256, 1, 256));
  EXPECT_TRUE(check(DataType::kBf16, 256, 1, 258));
  EXPECT_FALSE(check(DataType::kI8, 100, 100, -56));
  EXPECT_TRUE(check(DataType::kI8, 100, 100, 127));
}

TEST(VectorCheck, ACopyMustKeepTheSignOfZero) {
  EXPECT_FALSE(check_copy({{"x", floats({1, -0.0})}, {"y", floats({1, -0.0})}}));
  EXPECT_TRUE(check_copy({{"x", floats({1, -0.0})}, {"y", floats({1, 0.0})}}));
}

}  // namespace
}  // namespace systole
