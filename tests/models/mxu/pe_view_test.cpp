#include <gtest/gtest.h>

#include <stdexcept>
#include <systole/mxu/array.hpp>

#include "models/numerics/samples.hpp"

namespace systole {
namespace {

using namespace samples;

constexpr int kSide = 4;

double a_at(int m, int k) { return 1 + kSide * m + k; }
double b_at(int k, int n) { return -20 - kSide * k - n; }

double sum_through(int m, int n, int last_k) {
  double sum = 0;
  for (int k = 0; k <= last_k; ++k) {
    sum += a_at(m, k) * b_at(k, n);
  }
  return sum;
}

Packed matrix(DataType type, double (*element)(int, int)) {
  std::vector<double> values(std::size_t{kSide} * kSide);
  for (int i = 0; i < kSide * kSide; ++i) {
    values[static_cast<std::size_t>(i)] = element(i / kSide, i % kSide);
  }
  return pack(type, values);
}

/// `expected` is given a PE and the clocks since the fold's wavefront got there, which may be negative.
template <class Expected>
void expect_wavefront(Dataflow dataflow, unsigned buffers, const Expected& expected) {
  for (const DataType type : {DataType::kBf16, DataType::kI8}) {
    const Packed a = matrix(type, a_at);
    const Packed b = matrix(type, b_at);
    Packed sums(sizeof(float) * kSide * kSide);
    const auto array = make_array({kSide, kSide, dataflow, buffers, 1, Fidelity::kPe});
    array->start({.m = kSide, .n = kSide, .k = kSide, .type = type, .a = a, .b = b, .sums = sums});
    for (int clock = 0; clock < 5 * kSide; ++clock) {
      array->run_to(Cycles{static_cast<std::uint64_t>(clock + 1)});
      for (int pe = 0; pe < kSide * kSide; ++pe) {
        const int row = pe / kSide;
        const int col = pe % kSide;
        ASSERT_EQ(array->pe_view()->pe(static_cast<unsigned>(row), static_cast<unsigned>(col)),
                  expected(row, col, clock - row - col))
            << "clock " << clock << ", PE " << row << "," << col << ", " << buffers << " buffers";
      }
    }
  }
}

TEST(PeView, WeightsLoadAlongAWavefrontAndSumsGrowDownTheColumns) {
  for (const unsigned buffers : {1U, 2U}) {
    expect_wavefront(Dataflow::kWeightStationary, buffers, [&](int row, int col, int age) -> PeRegisters {
      const int m = age - kSide;
      if (age < 0 || m >= kSide) {
        return {};
      }
      if (m < 0) {
        return buffers == 1 ? PeRegisters{.weight = b_at(row, col)} : PeRegisters{.shadow = b_at(row, col)};
      }
      return {b_at(row, col), a_at(m, row), sum_through(m, col, row)};
    });
  }
}

TEST(PeView, StationarySumsGrowInPlaceAndWaitForTheDrain) {
  for (const unsigned buffers : {1U, 2U}) {
    expect_wavefront(Dataflow::kOutputStationary, buffers, [&](int row, int col, int age) -> PeRegisters {
      if (age < 0 || age >= 2 * kSide - 1) {
        return {};
      }
      if (age < kSide) {
        return {b_at(age, col), a_at(row, age), sum_through(row, col, age)};
      }
      const double total = sum_through(row, col, kSide - 1);
      return buffers == 1 ? PeRegisters{.partial_sum = total} : PeRegisters{.shadow = total};
    });
  }
}

TEST(PeView, OnlyPeFidelityHasOneAndItEndsAtTheGrid) {
  EXPECT_EQ(make_array({})->pe_view(), nullptr);
  EXPECT_THROW(make_array({.rows = 2, .fidelity = Fidelity::kPe})->pe_view()->pe(2, 0), std::out_of_range);
}

}  // namespace
}  // namespace systole
