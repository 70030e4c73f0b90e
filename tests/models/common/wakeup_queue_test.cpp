#include <gtest/gtest.h>

#include <random>
#include <set>
#include <systole/common/wakeup_queue.hpp>

namespace systole {
namespace {

TEST(WakeupQueue, GivesTheOrderOfASortedSetForCyclesNearFarAndPast) {
  std::mt19937_64 random(1);
  for (const unsigned bits : {1U, 4U, 8U, 14U, 40U, 62U}) {
    WakeupQueue queue;
    std::multiset<WakeupQueue::Entry> sorted;
    std::uint64_t now = 0;
    for (int step = 0; step < 4000 || !sorted.empty(); ++step) {
      if (step < 4000 && (sorted.empty() || random() % 5 < 3)) {
        const std::uint64_t from = random() % 16 == 0 ? now / 2 : std::min<std::uint64_t>(now, 1ULL << 63U);
        const std::uint64_t ahead = random() >> (64 - bits);
        const WakeupQueue::Entry entry{Cycles{from + (ahead >> random() % bits)},
                                       static_cast<std::uint32_t>(random() % 8)};
        queue.push(entry);
        sorted.insert(entry);
      } else {
        ASSERT_EQ(queue.top(), *sorted.begin()) << bits << " bits, step " << step;
        if (random() % 4 != 0) {
          now = sorted.extract(sorted.begin()).value().at.count();
          queue.pop();
        }
      }
      ASSERT_EQ(queue.empty(), sorted.empty());
    }
  }
}

}  // namespace
}  // namespace systole
