#include <gtest/gtest.h>

#include <random>
#include <systole/dram/slots.hpp>
#include <vector>

namespace systole::dram {
namespace {

TEST(DramSlots, WorkTakesTheEarliestFreePicoseconds) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    Slots slots;
    std::vector<bool> taken(1000);
    // Each request makes at most one gap, so none is forgotten.
    for (int request = 0; request < 16; ++request) {
      const std::uint64_t from = random() % 150;
      const std::uint64_t length = 1 + random() % 15;
      std::vector<std::uint64_t> used;
      for (std::uint64_t time = from; used.size() < length; ++time) {
        if (!taken[time]) {
          taken[time] = true;
          used.push_back(time);
        }
      }
      const Span span = slots.reserve(Picoseconds{from}, Picoseconds{length});
      ASSERT_EQ(span.from.count(), used.front());
      ASSERT_EQ(span.to.count(), used.back() + 1);
    }
  }
}

TEST(DramSlots, ForgettingGapsNeverLendsTimeTwice) {
  std::mt19937_64 random(2);
  Slots slots;
  std::vector<bool> taken(20000);
  for (std::uint64_t request = 0; request < 5000; ++request) {
    const std::uint64_t from = request * 2 + random() % 100;
    const Span span = slots.reserve(Picoseconds{from}, 1_ps);
    ASSERT_GE(span.from.count(), from);
    ASSERT_FALSE(taken.at(span.from.count()));
    taken[span.from.count()] = true;
  }
}

}  // namespace
}  // namespace systole::dram
