#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <systole/common/errors.hpp>

#include "traffic.hpp"

namespace systole {
namespace {

using namespace dram_traffic;
using enum Direction;

/// One channel whose burst takes 2 ns, without refresh. Rows of a bank are 32 KiB apart; groups are 8 KiB apart.
DramConfig one_channel() {
  return {.bandwidth = 32_GBps, .channels = 1, .hashing = false, .latency = 0_ps, .t_rfc = 0_ps};
}
constexpr std::uint64_t kNextBank = 2048;
constexpr std::uint64_t kNextGroup = 4 * kNextBank;
constexpr std::uint64_t kNextRow = 4 * kNextGroup;

StridedRange burst_at(Address address) { return StridedRange::contiguous(address, 64_B); }

double ns(Picoseconds time) { return time.real() / 1000; }

/// The time of one request to a fresh memory, until a write has drained. The closed form and the walk must agree on it.
double ns_for(const DramConfig& config, Direction direction, const StridedRange& range) {
  DramTiming solved(config);
  DramTiming walked(config);
  const Picoseconds end = solved.drain(solved.access(0_ps, direction, range));
  EXPECT_EQ(ns(end), ns(walked.drain(walked.walk(0_ps, direction, range))));
  return ns(end);
}

TEST(DramTiming, UnloadedReadsPayForWhatTheirBankMustDo) {
  DramConfig config = one_channel();
  config.latency = 100_ns;
  config.t_cl = 11_ns;
  config.t_rcd = 13_ns;
  config.t_rp = 17_ns;
  DramTiming dram(config);
  EXPECT_EQ(ns(dram.access(0_us, kRead, burst_at(0))), 100 + 11 + 2 + 13);
  EXPECT_EQ(ns(dram.access(1_us, kRead, burst_at(64)) - 1_us), 100 + 11 + 2);
  EXPECT_EQ(ns(dram.access(2_us, kRead, burst_at(kNextRow)) - 2_us), 100 + 11 + 2 + 13 + 17);
  EXPECT_EQ(dram.counters().activates, 2U);
  EXPECT_EQ(dram.counters().row_hits, 1U);
}

TEST(DramTiming, RowsOfOneBankFollowAtTheRowCycle) {
  DramConfig config = one_channel();
  config.t_ras = 40_ns;
  config.t_wr = 50_ns;
  const auto rows = StridedRange::rows(0, 64_B, 100, kNextRow);
  EXPECT_EQ(ns_for(config, kRead, rows), 99 * (40 + 14) + 14 + 2 + 14);
  EXPECT_EQ(ns_for(config, kWrite, rows), 100 * (14 + 2 + 50) + 99 * 14);
}

TEST(DramTiming, ASingleBankCannotHideItsActivates) {
  DramConfig config = one_channel();
  const auto range = StridedRange::contiguous(0, 2_KiB * 100);
  EXPECT_EQ(ns_for(config, kRead, range), 14 + 100 * 64 + 14);
  config.banks = config.bank_groups = 1;
  EXPECT_EQ(ns_for(config, kRead, range), 100 * (14 + 64) + 99 * 14 + 14);
}

TEST(DramTiming, ARankActivatesFourRowsPerWindowAndOnePerTrrd) {
  DramConfig config = one_channel();
  const auto rows = StridedRange::rows(0, 64_B, 1000, kNextBank);
  config.t_faw = 40_ns;
  EXPECT_EQ(ns_for(config, kRead, rows), 999 * 40 / 4.0 + 14 + 2 + 14);
  config.t_rrd_s = 15_ns;
  EXPECT_EQ(ns_for(config, kRead, rows), 999 * 15 + 14 + 2 + 14);
  config.ranks = 2;
  EXPECT_NEAR(rate(config, Trace{kNextBank, 0, 10000}), 2 * 64 / 15.0, 0.05);
}

TEST(DramTiming, ActivatesInOneGroupAreFurtherApart) {
  DramConfig config = one_channel();
  config.t_rrd_l = 20_ns;
  const auto rows = StridedRange::rows(0, 64_B, 8, kNextBank);
  EXPECT_EQ(ns_for(config, kRead, StridedRange::rows(0, 64_B, 4, kNextGroup)), 3 * 3 + 14 + 2 + 14);
  config.bank_groups = 1;
  config.banks = 16;
  EXPECT_EQ(ns_for(config, kRead, rows), 7 * 20 + 14 + 2 + 14);
}

TEST(DramTiming, RefreshTakesItsShareOfALongRead) {
  DramConfig config;
  config.t_rfc = 350_ns;
  config.t_refi = 7800_ns;
  DramTiming dram(config);
  const Picoseconds end = dram.access(0_ps, kRead, StridedRange::contiguous(0, 1_GiB));
  EXPECT_NEAR(gb_per_s(1_GiB, end), 819 * (1 - (14 + 350 + 14) / 7800.0), 0.3);
  EXPECT_EQ(dram.counters().refreshes, end.count() / 7'800'000);
}

TEST(DramTiming, AReadWaitsForRefreshAndFindsItsRowClosed) {
  DramConfig config = one_channel();
  config.t_rfc = 260_ns;
  DramTiming dram(config);
  dram.access(0_ns, kRead, burst_at(0));
  EXPECT_EQ(ns(dram.access(3700_ns, kRead, burst_at(0))), 3900 + 14 + 2 + 14);
}

TEST(DramTiming, EachBatchOfACopyPaysOneTurnaroundWhateverTheChunk) {
  for (const unsigned batch : {16U, 64U, 100U}) {
    for (const Bytes chunk : {64_KiB, 256_KiB, 1_MiB}) {
      const DramConfig config{.write_batch = batch, .turnaround = 30_ns, .t_rfc = 0_ps};
      DramTiming dram(config);
      const Picoseconds end = run(dram, copy(chunk), (64_MiB).count() / chunk.count());
      const double batches = (64_MiB).real() / 64 / batch;
      const double expected = 2 * (64_MiB).real() / 819 + batches / 16 * 30;
      EXPECT_NEAR(static_cast<double>(dram.counters().turnarounds), batches, 16);
      EXPECT_NEAR(ns(end), expected, expected * 0.002) << batch << " " << chunk.count();
    }
  }
}

TEST(DramTiming, WritesThatMeetNoReadsNeverTurnTheBus) {
  DramTiming dram(one_channel());
  const Picoseconds read = dram.access(0_ps, kRead, StridedRange::contiguous(0, 1_MiB));
  dram.access(read, kWrite, StridedRange::contiguous(0, 1_MiB));
  EXPECT_EQ(dram.counters().turnarounds, 0U);
}

TEST(DramTiming, AWriteIsAcceptedOneQueueAheadOfTheBus) {
  for (const Method method : {&DramTiming::access, &DramTiming::walk}) {
    for (const unsigned depth : {32U, 200U}) {
      DramConfig config = one_channel();
      config.queue_depth = depth;
      DramTiming dram(config);
      EXPECT_EQ(ns((dram.*method)(0_ps, kWrite, StridedRange::contiguous(0, 64_B * 1000))), 14 + (1000 - depth) * 2);
      EXPECT_EQ(ns(dram.drain(0_ps)), 14 + 1000 * 2 + 20);
      EXPECT_EQ((dram.*method)(9_us, kWrite, StridedRange::contiguous(0, 64_B * 16)), 9_us);
      EXPECT_EQ(dram.drain(10_us), 10_us);
    }
  }
}

TEST(DramTiming, AFullQueueHoldsBackOnlyItsOwnChannel) {
  DramTiming dram({.bandwidth = 64_GBps, .channels = 2, .hashing = false, .queue_depth = 4});
  for (Address address = 0; address < 256; address += 64) {
    EXPECT_EQ(dram.ready_for(0_ps, address), 0_ps);
    dram.access(0_ps, kRead, burst_at(address));
  }
  EXPECT_EQ(ns(dram.ready_for(0_ps, 256)), 14 + 2);
  EXPECT_EQ(dram.ready_for(0_ps, 2048), 0_ps);
}

TEST(DramTiming, ALaterRequestFillsAGap) {
  DramTiming dram(one_channel());
  dram.access(1_us, kRead, StridedRange::contiguous(0, 2_KiB));
  EXPECT_EQ(ns(dram.access(500_ns, kRead, StridedRange::contiguous(kNextGroup, 2_KiB))), 500 + 14 + 64 + 14);
}

TEST(DramTiming, WholeBurstsMoveAndNeighbouringRunsShareThem) {
  for (const Bytes burst : {32_B, 128_B}) {
    DramTiming dram({.bandwidth = 1_GBps, .burst = burst});
    dram.access(0_ps, kRead, StridedRange::rows(burst.count() - 1, 2_B, 10, 4096));
    dram.access(0_ps, kWrite, StridedRange::rows(0, 2_B, 256, 4));
    const DramCounters counters = dram.counters();
    EXPECT_EQ(counters.read_bytes, 20_B);
    EXPECT_EQ(counters.moved_read_bytes, burst * 20);
    EXPECT_EQ(counters.write_bytes, 512_B);
    EXPECT_EQ(counters.moved_write_bytes, 1024_B);
    EXPECT_EQ(ns(counters.bus_time), burst.real() * 20 + 1024);
  }
}

TEST(DramTiming, AStreamActivatesEachRowOnce) {
  for (const Bytes row : {1_KiB, 16_KiB}) {
    DramTiming dram({.row_size = row, .t_rfc = 0_ps});
    run(dram, std::vector{contiguous(kRead, 0, 3_KiB * 16)}, 64);
    EXPECT_EQ(dram.counters().activates, (3_MiB).count() / row.count());
  }
}

TEST(DramTiming, BandwidthSetsTheRateWithoutDrift) {
  for (const std::uint64_t bandwidth : {1'000'000UL, 7'777'777'777UL, 819'000'000'000UL, 100'000'000'000'000UL}) {
    const DramConfig config{.bandwidth = Bandwidth{bandwidth}, .channels = 1, .row_size = 1_MiB, .t_rfc = 0_ps};
    DramTiming dram(config);
    Picoseconds end;
    for (Address address = 0; address < 640'000; address += 64) {
      end = dram.access(0_ps, kRead, burst_at(address));
    }
    EXPECT_NEAR((end - 128_ns).real(), 640'000 * 1e12 / static_cast<double>(bandwidth), 1.01) << bandwidth;
  }
}

TEST(DramTiming, AStreamFollowsThePeakUntilActivatesBind) {
  const auto streamed = [](Bandwidth peak) {
    return rate({.bandwidth = peak, .t_rfc = 0_ps}, {contiguous(kRead, 0, 1_MiB)}, 2000);
  };
  EXPECT_NEAR(streamed(819_GBps), 819, 1);
  EXPECT_NEAR(streamed(8190_GBps), 8190, 10);
  EXPECT_NEAR(streamed(81900_GBps), 16 * 2048 / 3.0, 20);
}

TEST(DramTiming, AnyNumberOfChannelsStreamsAnySizeAtThePeak) {
  for (const unsigned channels : {1U, 3U, 40U, 96U}) {
    DramTiming dram({.size = 95_GiB, .bandwidth = 50_GBps * channels, .channels = channels, .t_rfc = 0_ps});
    const Picoseconds end = dram.access(0_ps, kRead, StridedRange::contiguous(0, 95_GiB));
    EXPECT_NEAR(gb_per_s(95_GiB, end), 50.0 * channels, 0.001 * channels);
  }
}

TEST(DramTiming, WithHashingATileStreamsLikeAContiguousChunk) {
  for (const unsigned channels : {16U, 32U, 64U}) {
    const DramConfig config{.bandwidth = 50_GBps * channels, .channels = channels};
    const double best = rate(config, {contiguous(kRead, 0)}, 1);
    for (const Bytes width : {512_B, 1_KiB, 2_KiB, 8_KiB}) {
      for (std::uint64_t stride = 2 * width.count(); stride <= 65536; stride *= 2) {
        EXPECT_GT(rate(config, {tiles(kRead, width.count(), width, stride)}, 1), 0.95 * best)
            << channels << " channels, " << width.count() << " at " << stride;
      }
    }
  }
}

TEST(DramTiming, WithoutHashingAStrideOfOneStripeCampsOnOneChannel) {
  EXPECT_NEAR(rate({.hashing = false, .t_rfc = 0_ps}, {tiles(kRead, 0, 2_KiB, 16 * kNextBank)}, 20), 819 / 16.0, 0.1);
}

TEST(DramTiming, AnAccessMustLieWithinTheSize) {
  DramTiming dram({.size = 1000_B});
  EXPECT_GT(dram.access(0_ps, kRead, StridedRange::contiguous(999, 1_B)), 0_ps);
  EXPECT_THROW(dram.access(0_ps, kRead, StridedRange::contiguous(999, 2_B)), InputError);
  EXPECT_THROW(dram.access(0_ps, kRead, StridedRange::contiguous(0, 0_B)), InputError);
  EXPECT_THROW(dram.ready_for(0_ps, 1000), InputError);
}

TEST(DramTiming, ABadConfigIsRefusedByName) {
  const std::vector<std::pair<DramConfig, const char*>> cases{{{.size = 0_B}, "size is 0"},
                                                              {{.bandwidth = Bandwidth{0}}, "bandwidth is 0"},
                                                              {{.channels = 0}, "channels is 0"},
                                                              {{.ranks = 3}, "ranks is 3; it must be a power of two"},
                                                              {{.bank_groups = 0}, "bank_groups is 0"},
                                                              {{.banks = 6}, "banks is 6"},
                                                              {{.ranks = 32}, "ranks x bank_groups x banks is 512"},
                                                              {{.row_size = 32_B}, "row_size is 32"},
                                                              {{.burst = 48_B}, "burst is 48"},
                                                              {{.queue_depth = 0}, "queue_depth is 0"},
                                                              {{.write_batch = 0}, "write_batch is 0"},
                                                              {{.t_cl = Picoseconds::max()}, "t_cl is"},
                                                              {{.t_refi = 200_ns}, "t_refi is 200000 ps"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { DramTiming{bad.first}; }, testing::ThrowsMessage<InputError>(testing::StartsWith(bad.second)));
  }
}

}  // namespace
}  // namespace systole
