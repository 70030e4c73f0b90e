#include <gtest/gtest.h>

#include <cmath>
#include <systole/host/attention/attention_check.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

Tensor column_of(DataType type, const std::vector<double>& values) {
  Tensor tensor = Tensor::zeros(type, {1, 1, values.size(), 1});
  for (std::size_t i = 0; i < values.size(); ++i) {
    store_element(type, values[i], &tensor.bytes[i * hal::size_of(type)]);
  }
  return tensor;
}

/// One query of 1, so that the keys are the logits. Their values are 1, 2 and 4.
bool passes(DataType type, const std::vector<double>& logits, double result, std::int32_t length = 3) {
  const AttentionProblem problem{.shape = {1, 1, 1, 1, 3, 1, type}, .lengths = {length}};
  return !check_attention(problem, {.score = 8, .sum = 16},
                          {{"q", column_of(type, {1})},
                           {"k", column_of(type, logits)},
                           {"v", column_of(type, {1, 2, 4})},
                           {"o", column_of(type, {result})}});
}

TEST(AttentionCheck, AllowsTheTypesRoundingAndLittleMore) {
  const double exact = (1 + 2 * std::exp(1) + 4 * std::exp(-1)) / (1 + std::exp(1) + std::exp(-1));
  for (const auto& [type, too_far] : {std::pair{DataType::kF32, 1e-5}, {DataType::kBf16, 0x1p-6}}) {
    EXPECT_TRUE(passes(type, {0, 1, -1}, exact));
    EXPECT_FALSE(passes(type, {0, 1, -1}, exact * (1 + too_far)));
    EXPECT_FALSE(passes(type, {0, 1, -1}, exact * (1 - too_far)));
    EXPECT_FALSE(passes(type, {0, 1, -1}, NAN));
  }
}

TEST(AttentionCheck, StaysTightWhenOneLargeLogitWins) {
  for (const double gain : {1e3, 1e8, 1e30}) {
    EXPECT_TRUE(passes(DataType::kF32, {gain, 2 * gain, -gain}, 2));
    EXPECT_FALSE(passes(DataType::kF32, {gain, 2 * gain, -gain}, 2.00002)) << gain;
  }
}

TEST(AttentionCheck, LargeLogitsThatTieAllowOnlyAMeanOfTheirValues) {
  for (const double result : {1.0, 1.5, 2.0}) {
    EXPECT_TRUE(passes(DataType::kF32, {1e9, 1e9, 0}, result));
  }
  EXPECT_FALSE(passes(DataType::kF32, {1e9, 1e9, 0}, 2.001));
  EXPECT_FALSE(passes(DataType::kF32, {1e9, 1e9, 0}, 0.999));
}

TEST(AttentionCheck, ARowThatSeesNoKeyMustBeZero) {
  EXPECT_TRUE(passes(DataType::kBf16, {0, 0, 0}, 0, 0));
  EXPECT_FALSE(passes(DataType::kBf16, {0, 0, 0}, 1e-30, 0));
}

}  // namespace
}  // namespace systole
