#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <systole/numerics/tile_product.hpp>
#include <systole/numerics/widen.hpp>

#include "models/numerics/samples.hpp"

namespace systole {
namespace {

using namespace samples;
using enum DataType;

double nearest_bf16(double value) { return unpack(kBf16, pack(kBf16, {value}))[0]; }

/// The split as the manual words it.
double term_of(double value, Term term) {
  if (term == Term::kWhole || !std::isfinite(value)) {
    return term == Term::kWhole || term == Term::kHigh ? value : 0;
  }
  const double high =
      value == 0 ? value : std::copysign(std::clamp(nearest_bf16(std::abs(value)), 0x1p-133, 0x1.fep127), value);
  const double middle = nearest_bf16(value - high);
  if (term == Term::kMiddle) {
    return middle;
  }
  return term == Term::kLow ? nearest_bf16(value - high - middle) : high;
}

std::vector<double> terms(DataType type, const Packed& bytes, Term term) {
  std::vector<double> values = unpack(type, bytes);
  std::ranges::transform(values, values.begin(), [&](double value) { return term_of(value, term); });
  return values;
}

Packed plain_loop(const TileProduct& product, const Packed& a_bytes, const Packed& b_bytes, const Packed& before) {
  const auto a = terms(product.type, a_bytes, terms_of(product.type, product.pass).a);
  const auto b = terms(product.type, b_bytes, terms_of(product.type, product.pass).b);
  std::vector<double> sums = unpack(hal::sum_type(product.type), before);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const std::size_t row = i / product.n;
    const std::size_t col = i % product.n;
    float total = 0;
    double exact = 0;
    for (std::size_t k = 0; k < product.k; ++k) {
      const double x = a[row * product.k + k];
      const double y = b[product.b_transposed ? col * product.k + k : k * product.n + col];
      total = std::fma(static_cast<float>(x), static_cast<float>(y), total);
      exact += x * y;
    }
    sums[i] = product.type == kI8 ? sums[i] + exact : static_cast<float>(sums[i]) + total;
  }
  return pack(hal::sum_type(product.type), sums);
}

TEST(TileProduct, EveryTargetGivesTheBitsOfAPlainLoop) {
  constexpr std::array<std::array<std::size_t, 3>, 8> kShapes{
      {{1, 1, 1}, {3, 5, 7}, {6, 64, 128}, {13, 83, 129}, {11, 17, 300}, {7, 321, 18}, {2, 259, 131}, {23, 16, 33}}};
  std::mt19937_64 random(2);
  AlignedVector<float> scratch;
  for (const DataType type : kOperandTypes) {
    for (std::size_t trial = 0; trial < 3 * kShapes.size(); ++trial) {
      const auto [m, n, k] = kShapes.at(trial / 3);
      const auto kind = static_cast<Values>(trial % 3);
      const Packed a = random_elements(type, m * k, kind, random);
      const Packed b = random_elements(type, k * n, kind, random);
      const Packed before = kind == Values::kTiny
                                ? Packed(m * n * 4)
                                : random_elements(hal::sum_type(type), m * n, Values::kOrdinary, random);
      TileProduct product{
          m, n, k, type, static_cast<unsigned>(random() % passes_of(type)), random() % 2 == 0, a.data(), b.data()};
      const Packed expected = plain_loop(product, a, b, before);
      on_every_target([&] {
        Packed sums = before;
        product.sums = sums.data();
        multiply_add(product, scratch);
        EXPECT_TRUE(stored(type, sums) == expected) << name_of(type) << " trial " << trial;
      });
    }
  }
}

double dot(DataType type, const std::vector<double>& a, const std::vector<double>& b) {
  const Packed a_bytes = pack(type, a);
  const Packed b_bytes = pack(type, b);
  Packed sum(4);
  AlignedVector<float> scratch;
  for (unsigned pass = 0; pass < passes_of(type); ++pass) {
    multiply_add({1, 1, a.size(), type, pass, false, a_bytes.data(), b_bytes.data(), sum.data()}, scratch);
  }
  return load_element(hal::sum_type(type), sum.data());
}

TEST(TileProduct, AddsInRisingOrderOfK) {
  EXPECT_EQ(dot(kBf16, {0x1p24, 1, 1}, {1, 1, 1}), 0x1p24);
  EXPECT_EQ(dot(kBf16, {1, 1, 0x1p24}, {1, 1, 1}), 0x1p24 + 2);
}

TEST(TileProduct, ProductsAreNotRoundedBeforeTheyAreAdded) {
  // The second product is half the least subnormal: alone it rounds to 0, but fused it is a tie that rounds up.
  on_every_target([] { EXPECT_EQ(dot(kBf16, {0x1p-75, 0x1p-75}, {0x1p-74, 0x1p-75}), 0x1p-148); });
}

TEST(TileProduct, IntegerSumsWrap) {
  const std::vector<double> lowest((1U << 17U) + 1, -128);
  EXPECT_EQ(dot(kI8, lowest, lowest), -0x1p31 + 0x1p14);
}

TEST(Passes, TheLargestFiniteValuesDoNotOverflow) {
  EXPECT_EQ(dot(kF32, {FLT_MAX}, {1}), FLT_MAX);
  EXPECT_EQ(dot(kF32, {1}, {-FLT_MAX}), -FLT_MAX);
  EXPECT_EQ(dot(kF16, {65504}, {65504}), 65504.0 * 65504);
}

TEST(Passes, InfTimesAnyFiniteValueButZeroIsInf) {
  for (const double finite : {1.0, 1 - 0x1p-11, 1 + 0x1p-10, 0x1p-24}) {
    EXPECT_EQ(dot(kF32, {kInf}, {finite}), kInf);
    EXPECT_EQ(dot(kF16, {-finite}, {kInf}), -kInf);
  }
  EXPECT_EQ(dot(kF32, {kInf}, {0x1p-149}), kInf);
  EXPECT_TRUE(std::isnan(dot(kF32, {kInf}, {0})));
  EXPECT_TRUE(std::isnan(dot(kF32, {1}, {kNan})));
}

double widened(DataType type, Term term, const Packed& element) {
  float value = 0;
  widen({type, term, element.data(), 1}, {.rows = 1, .cols = 1}, &value, 1);
  return value;
}

TEST(Passes, TheirProductsAddUpToWithinTheStatedError) {
  std::mt19937_64 random(3);
  for (const DataType type : kOperandTypes) {
    for (int trial = 0; trial < 5000; ++trial) {
      const Packed a = random_elements(type, 1, Values::kOrdinary, random);
      const Packed b = random_elements(type, 1, Values::kOrdinary, random);
      double sum = 0;
      for (unsigned pass = 0; pass < passes_of(type); ++pass) {
        const double term = widened(type, terms_of(type, pass).a, a);
        ASSERT_EQ(term, nearest_bf16(term));
        sum += term * widened(type, terms_of(type, pass).b, b);
      }
      const double exact = load_element(type, a.data()) * load_element(type, b.data());
      ASSERT_LE(std::abs(sum - exact), product_error(type) * std::abs(exact)) << name_of(type);
    }
  }
}

}  // namespace
}  // namespace systole
