#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <systole/common/strided_range.hpp>
#include <vector>

namespace systole {
namespace {

std::vector<Address> every_byte(const StridedRange& range) {
  std::vector<Address> bytes;
  range.for_each_run([&](Address run) {
    for (std::uint64_t i = 0; i < range.width.count(); ++i) {
      bytes.push_back(run + i);
    }
  });
  return bytes;
}

StridedRange random_range(std::mt19937_64& random) {
  StridedRange range = StridedRange::contiguous(random() % 96, Bytes{1 + random() % 6});
  for (auto& dimension : range.outer) {
    if (random() % 2 == 0) {
      dimension = {1 + random() % 4, random() % 2 == 0 ? 16 : random() % 40};
    }
  }
  return range;
}

TEST(StridedRange, PiecesAndSimplificationKeepEveryByteInOrder) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const StridedRange range = random_range(random);
    const Bytes most{1 + random() % 50};
    std::vector<Address> joined;
    while (joined.size() < range.size().count()) {
      const auto piece = every_byte(range.piece(Bytes{joined.size()}, most));
      ASSERT_LE(piece.size(), most.count());
      joined.insert(joined.end(), piece.begin(), piece.end());
    }
    ASSERT_EQ(joined, every_byte(range));
    ASSERT_EQ(every_byte(range.simplified()), joined);
    ASSERT_EQ(range.end(), *std::ranges::max_element(joined) + 1);
  }
}

TEST(StridedRange, OverlapIsExact) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 20000; ++trial) {
    const StridedRange a = random_range(random);
    const StridedRange b = random_range(random);
    const auto of_a = every_byte(a);
    std::set<Address> both;
    for (const Address byte : every_byte(b)) {
      if (std::ranges::count(of_a, byte) > 0) {
        both.insert(byte);
      }
    }
    const auto found = shared_address(a, b);
    ASSERT_TRUE(found ? both.contains(*found) : both.empty()) << to_string(a) << " and " << to_string(b);
  }
}

TEST(StridedRange, EmptyAndOverflowingRangesAreInvalid) {
  EXPECT_TRUE(StridedRange::rows(0, 4_B, 3, 8).valid());
  EXPECT_FALSE(StridedRange::rows(0, 0_B, 3, 8).valid());
  EXPECT_FALSE(StridedRange::rows(0, 4_B, 0, 0).valid());
  EXPECT_FALSE(StridedRange::rows(0, 4_B, 3, 1ULL << 63U).valid());
  EXPECT_FALSE(StridedRange::rows(0, 4_GiB, 1ULL << 32U, 0).valid());
  EXPECT_FALSE(StridedRange::contiguous(~0ULL, 2_B).valid());
}

}  // namespace
}  // namespace systole
