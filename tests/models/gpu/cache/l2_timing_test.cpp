#include <gtest/gtest.h>

#include <systole/cache/l2_timing.hpp>

namespace systole {
namespace {

/// One slice that takes 32 cycles for a line, 64 cycles away, before a memory that takes 1,000.
L2Timing narrow_l2(bool merges_reads) {
  const L2Config config{.clock = 1000_MHz,
                        .slices = 1,
                        .bandwidth = 4_GBps,
                        .port_width = 128_B,
                        .latency = 128_cycles,
                        .merges_reads = merges_reads};
  return {config, 32, {[](Cycles at, Direction, Address, Bytes) { return at + 1000_cycles; }}};
}

TEST(L2Timing, ReadsOfALineOnItsWayTakeNoTimeOfItsSliceIfTheyMerge) {
  constexpr unsigned kSharers = 20;
  for (const bool merges : {false, true}) {
    L2Timing l2 = narrow_l2(merges);
    const Cycles first = l2.read(0, 0_cycles, {7, 0xF}).done;
    for (unsigned port = 1; port <= kSharers; ++port) {
      EXPECT_EQ(l2.read(port, 0_cycles, {7, 0xF}).done, first);
    }
    const Cycles next = l2.read(31, 0_cycles, {8, 0xF}).done;
    EXPECT_EQ(next - first, 32_cycles * (merges ? 1 : 1 + kSharers));
    EXPECT_EQ(l2.counters().merged_sectors, merges ? 4 * kSharers : 0);
    EXPECT_EQ(l2.counters().missed_sectors, 8);
  }
}

TEST(L2Timing, NeitherAHitNorAReadOfOtherSectorsMerges) {
  L2Timing l2 = narrow_l2(true);
  l2.read(0, 0_cycles, {7, 0b0011});
  EXPECT_EQ(l2.read(1, 0_cycles, {7, 0b0110}).missed, 1);
  EXPECT_EQ(l2.read(2, 2000_cycles, {7, 0xF}).missed, 0);
  EXPECT_EQ(l2.counters().merged_sectors, 0);
}

}  // namespace
}  // namespace systole
