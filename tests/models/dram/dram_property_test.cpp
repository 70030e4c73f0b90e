#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "traffic.hpp"

namespace systole {
namespace {

using namespace dram_traffic;
using enum Direction;

template <class T>
T one_of(std::mt19937_64& random, std::initializer_list<T> values) {
  return values.begin()[random() % values.size()];
}

DramConfig random_config(std::mt19937_64& random) {
  DramConfig config = one_of(random, {DramConfig{}, reference_hbm2(), reference_ddr3()});
  const unsigned channels = one_of(random, {1U, 3U, 8U, 16U, 40U});
  config.bandwidth = config.bandwidth * channels / config.channels;
  config.channels = channels;
  config.hashing = random() % 4 != 0;
  return config;
}

/// A DMA chunk of 64 to 256 KiB: contiguous, or a tile of a matrix.
Stream random_stream(std::mt19937_64& random) {
  const Direction direction = random() % 3 == 0 ? kWrite : kRead;
  const Address base = random() % (1U << 30U) / 2048 * 2048 + one_of(random, {0U, 0U, 1000U});
  const std::uint64_t size = one_of(random, {65536U, 100000U, 262144U});
  if (random() % 3 == 0) {
    return contiguous(direction, base, Bytes{size});
  }
  const std::uint64_t width = one_of(random, {128U, 256U, 512U, 2048U, 2200U, 8192U});
  const std::uint64_t stride = std::max<std::uint64_t>(width, one_of(random, {2048U, 2200U, 8192U, 22016U, 65536U}));
  return {direction, StridedRange::rows(base, Bytes{width}, size / width, stride), size / width * stride};
}

std::vector<Stream> random_streams(std::mt19937_64& random) {
  std::vector<Stream> streams(1 + random() % 3);
  std::ranges::generate(streams, [&] { return random_stream(random); });
  return streams;
}

TEST(DramProperty, WithoutHashingAnAlignedContiguousRequestEqualsItsWalk) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    DramConfig config = random_config(random);
    const std::uint64_t stripe = config.row_size.count() * config.channels;
    config.hashing = false;
    const auto range = StridedRange::contiguous(random() % 999 * stripe, Bytes{1 + random() % 2'000'000});
    const Direction direction = one_of(random, {kRead, kWrite});
    const Picoseconds at{random() % 10'000'000};
    DramTiming solved(config);
    DramTiming walked(config);
    ASSERT_EQ(solved.drain(solved.access(at, direction, range)).count(),
              walked.drain(walked.walk(at, direction, range)).count());
    ASSERT_EQ(solved.counters().activates, walked.counters().activates);
  }
}

/// Runs random streams both ways. The closed form hopes for more overlap than the walk finds when narrow rows make
/// banks, activates and the bus all nearly bind at once.
void expect_near_the_walk(std::uint64_t chunks, bool interleaved, int trials) {
  std::mt19937_64 random(2);
  double sum = 0;
  for (int trial = 0; trial < trials; ++trial) {
    DramConfig config = random_config(random);
    if (chunks == 1) {
      config.t_rfc = 0_ps;  // Else a nanosecond decides whether a whole pause is paid.
    }
    const auto streams = interleaved ? random_streams(random) : std::vector{random_stream(random)};
    const bool narrow = std::ranges::any_of(streams, [](const Stream& stream) { return stream.chunk.width < 512_B; });
    DramTiming solved(config);
    DramTiming walked(config);
    const double ratio = run(solved, streams, chunks).real() / run(walked, streams, chunks, &DramTiming::walk).real();
    EXPECT_NEAR(ratio, 1, narrow ? 0.35 : 0.15) << "trial " << trial;
    EXPECT_EQ(solved.counters().moved_read_bytes, walked.counters().moved_read_bytes);
    EXPECT_EQ(solved.counters().moved_write_bytes, walked.counters().moved_write_bytes);
    sum += std::abs(ratio - 1);
  }
  EXPECT_LT(sum / trials, 0.02);
}

TEST(DramProperty, OneChunkTakesNearlyAsLongAsItsWalk) { expect_near_the_walk(1, false, 1000); }
TEST(DramProperty, InterleavedStreamsTakeNearlyAsLongAsTheirWalk) { expect_near_the_walk(16, true, 200); }

TEST(DramProperty, NothingBeatsThePeak) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    DramConfig config = random_config(random);
    config.bandwidth = Bandwidth{std::uint64_t{1'000'003} << random() % 27};
    // With every other cost gone, only the bus holds the rate down.
    if (trial % 2 == 0) {
      config.latency = config.turnaround = config.t_cl = config.t_rcd = config.t_rp = config.t_ras = config.t_wr =
          config.t_rrd_s = config.t_rrd_l = config.t_faw = config.t_rfc = 0_ps;
    }
    DramTiming dram(config);
    const Picoseconds end = run(dram, random_streams(random), 1 + random() % 8);
    const DramCounters counters = dram.counters();
    ASSERT_GE(counters.moved_read_bytes, counters.read_bytes);
    ASSERT_GE(counters.moved_write_bytes, counters.write_bytes);
    ASSERT_GE(end.count(), scale_up((counters.moved_read_bytes + counters.moved_write_bytes).count(),
                                    kPicosecondsPerSecond, config.bandwidth.count()));
  }
}

TEST(DramProperty, ARequestEndsNoSoonerForBeingLaterOrLongerOrOnASlowerBus) {
  std::mt19937_64 random(4);
  const auto end = [](const DramConfig& config, Picoseconds at, const Stream& stream) {
    DramTiming dram(config);
    return dram.drain(dram.access(at, stream.direction, stream.chunk)).count();
  };
  for (int trial = 0; trial < 500; ++trial) {
    const DramConfig config = random_config(random);
    const Stream stream = random_stream(random);
    const Picoseconds at{random() % 10'000'000};
    DramConfig slower = config;
    slower.bandwidth = config.bandwidth * (1 + random() % 99) / 100;
    Stream longer = stream;
    longer.chunk.outer[0] = {stream.chunk.runs() + 1 + random() % 3, stream.step / stream.chunk.runs()};
    const std::uint64_t base = end(config, at, stream);
    ASSERT_GE(end(config, at + Picoseconds{random() % 500'000}, stream), base);
    ASSERT_GE(end(slower, at, stream), base);
    ASSERT_GE(end(config, at, longer), base);
  }
}

TEST(DramProperty, AnObserverSeesEachRequestFromItsStartToItsEndAndChangesNothing) {
  std::mt19937_64 random(5);
  for (int trial = 0; trial < 30; ++trial) {
    const DramConfig config = random_config(random);
    DramTiming plain(config);
    DramTiming watched(config);
    Picoseconds at;
    Picoseconds last;
    watched.observe([&](unsigned channel, Picoseconds from, Picoseconds to) {
      EXPECT_TRUE(channel < config.channels && at <= from && from < to);
      last = std::max(last, to);
    });
    for (std::uint64_t request = 0; request < 50; ++request) {
      Stream stream = random_stream(random);
      if (random() % 2 == 0) {
        stream = contiguous(stream.direction, stream.chunk.base, 64_B);
      }
      at = 1_us * request + Picoseconds{random() % 3'000'000};
      last = 0_ps;
      const Picoseconds end = watched.access(at, stream.direction, stream.chunk);
      ASSERT_EQ(end, plain.access(at, stream.direction, stream.chunk));
      ASSERT_GE(end, at);
      ASSERT_TRUE(stream.direction == kRead ? end == last + config.t_cl + config.latency
                                            : end <= last && last < watched.drain(0_ps));
    }
  }
}

}  // namespace
}  // namespace systole
