#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <systole/common/ring_queue.hpp>

namespace systole {
namespace {

TEST(RingQueue, HoldsWhatADequeHoldsAsItWrapsGrowsAndEmpties) {
  std::mt19937 random(1);
  for (const unsigned pushes_in_ten : {4U, 5U, 6U}) {
    RingQueue<int> ring;
    std::deque<int> plain;
    for (int step = 0; step < 2000; ++step) {
      if (random() % 500 == 0) {
        ring.clear();
        plain.clear();
      } else if (plain.empty() || random() % 10 < pushes_in_ten) {
        ring.push_back(step);
        plain.push_back(step);
      } else {
        ring.pop_front();
        plain.pop_front();
      }
      ASSERT_EQ(ring.size(), plain.size());
      if (!plain.empty()) {
        const std::size_t index = random() % plain.size();
        ASSERT_EQ(ring[index], plain[index]);
        ASSERT_EQ(ring.front(), plain.front());
        ASSERT_EQ(ring.back(), plain.back());
      }
    }
  }
}

}  // namespace
}  // namespace systole
