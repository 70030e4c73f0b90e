#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <systole/host/collective/collective_check.hpp>
#include <systole/host/collective/member_grid.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

Tensor rows_of_ranks(DataType type, std::uint64_t ranks, const std::vector<double>& values) {
  Tensor tensor = Tensor::zeros(type, {ranks, values.size() / ranks});
  for (std::size_t i = 0; i < values.size(); ++i) {
    store_element(type, values[i], &tensor.bytes[i * hal::size_of(type)]);
  }
  return tensor;
}

TEST(CollectiveCheck, FindsAnyOneWrongElement) {
  const Tensor x = rows_of_ranks(DataType::kI32, 2, {1, 2, 30, 40});
  const std::vector<std::pair<Collective, std::vector<double>>> cases{
      {{.kind = CollectiveKind::kAllReduce, .elements = 2}, {31, 42, 31, 42}},
      {{.kind = CollectiveKind::kAllGather, .elements = 4}, {1, 2, 30, 40, 1, 2, 30, 40}},
      {{.kind = CollectiveKind::kReduceScatter, .elements = 2}, {31, 42}},
      {{.kind = CollectiveKind::kAllToAll, .elements = 2}, {1, 30, 2, 40}},
      {{.kind = CollectiveKind::kPermute, .elements = 2, .pairs = {{0, 1}}}, {0, 0, 1, 2}},
  };
  for (const auto& [collective, right] : cases) {
    EXPECT_EQ(check_collective(collective, 1, x, rows_of_ranks(x.type, 2, right)), std::nullopt);
    for (std::size_t i = 0; i < right.size(); ++i) {
      std::vector<double> wrong = right;
      ++wrong[i];
      EXPECT_TRUE(check_collective(collective, 1, x, rows_of_ranks(x.type, 2, wrong))) << name_of(collective.kind);
    }
  }
}

TEST(CollectiveCheck, AllowsOnlyTheRoundingsThatAKernelMakes) {
  // In bf16, 256 + 1 rounds back to 256.
  const Tensor x = rows_of_ranks(DataType::kBf16, 3, {256, 1, 1});
  const auto fails = [&](unsigned roundings, double sum) {
    return check_collective({.elements = 1}, roundings, x, rows_of_ranks(x.type, 3, {258, 258, sum})).has_value();
  };
  EXPECT_FALSE(fails(1, 258));
  EXPECT_TRUE(fails(1, 256));
  EXPECT_FALSE(fails(2, 256));
  EXPECT_TRUE(fails(2, 255));
}

TEST(MemberGrid, ATourOfAMeshTakesSingleHopsAndClosesIfItCan) {
  for (std::uint32_t sizes = 1; sizes < 125; ++sizes) {
    const hal::Torus shape{.size = {1 + sizes % 5, 1 + sizes / 5 % 5, 1 + sizes / 25}};
    const std::vector<std::uint32_t> tour = tour_of(shape);
    ASSERT_EQ(tour.size(), shape.count());
    EXPECT_EQ(std::set(tour.begin(), tour.end()).size(), shape.count());
    for (std::size_t i = 1; i < tour.size(); ++i) {
      EXPECT_EQ(hops_between(shape, tour[i - 1], tour[i]), 1U);
    }
    const bool is_line = std::ranges::max(shape.size) == shape.count();
    if (shape.count() % 2 == 0 && !is_line) {
      EXPECT_EQ(hops_between(shape, tour.back(), tour.front()), 1U) << sizes;
    }
  }
}

}  // namespace
}  // namespace systole
