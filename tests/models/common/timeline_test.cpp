#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <systole/common/timeline.hpp>

namespace systole {
namespace {

TEST(Timeline, AReservationFillsGapsBeforeItGoesPastTheEnd) {
  Timeline timeline;
  EXPECT_EQ(timeline.reserve(10, 5), 15);
  EXPECT_EQ(timeline.reserve(20, 5), 25);
  EXPECT_EQ(timeline.reserve(8, 2), 10);
  EXPECT_EQ(timeline.reserve(6, 10), 28);
  EXPECT_EQ(timeline.taken_before(27), 21);
}

TEST(Timeline, AgreesWithOneFlagForEachInstant) {
  std::mt19937 random(1);
  Timeline timeline;
  std::vector<bool> taken(100'000);
  std::uint64_t now = 0;
  std::uint64_t end = 0;
  for (int round = 0; round < 1000; ++round) {
    now += random() % 24;
    timeline.forget_before(now);
    const std::uint64_t from = now + random() % 100;
    const std::uint64_t length = 1 + random() % 20;
    const bool covers = random() % 3 == 0;
    std::uint64_t to = from;
    for (std::uint64_t left = length; left > 0; taken[to++] = true) {
      left -= covers || !taken[to] ? 1U : 0U;
    }
    if (covers) {
      timeline.cover(from, to);
    } else {
      ASSERT_EQ(timeline.reserve(from, length), to);
    }
    end = std::max(end, to);
    ASSERT_EQ(timeline.end(), end);
    if (round % 16 == 0) {
      ASSERT_EQ(timeline.taken_before(from), std::count(taken.begin(), taken.begin() + std::ptrdiff_t(from), true));
    }
  }
}

}  // namespace
}  // namespace systole
