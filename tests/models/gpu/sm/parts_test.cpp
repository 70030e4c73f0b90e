// The SM's and the caches' plain parts, against hand counts and CUDA's occupancy calculator.
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <sstream>
#include <systole/cache/l2_timing.hpp>
#include <systole/sm/access_pattern.hpp>
#include <systole/sm/kernel_launch.hpp>
#include <systole/sm/sm_clock.hpp>

namespace systole::sm {
namespace {

SmConfig sm_of(std::string_view architecture) {
  if (architecture == "sm_89") {
    return {.warps = 48, .blocks = 24, .most_shared = 100_KiB};
  }
  return {.most_shared = architecture == "sm_80" ? 164_KiB : 228_KiB};
}

TEST(Occupancy, NamesTheResourceThatRunsOutFirst) {
  const auto on_h100 = [](unsigned threads, unsigned registers, Bytes shared) {
    const Occupancy occupancy = occupancy_of({threads, registers, shared}, {});
    return std::pair(occupancy.blocks_per_sm, name_of(occupancy.limit));
  };
  using Answer = std::pair<unsigned, std::string_view>;
  EXPECT_EQ(on_h100(256, 24, 0_B), Answer(64 / 8, "warps"));
  EXPECT_EQ(on_h100(32, 24, 0_B), Answer(32, "blocks"));
  // 97 registers are 13 units of 256 a warp, so a scheduler's 16,384 hold 4 warps.
  EXPECT_EQ(on_h100(96, 97, 0_B), Answer(4 * 4 / 3, "registers"));
  EXPECT_EQ(on_h100(128, 32, 57_KiB), Answer(228 / 58, "shared_memory"));
  EXPECT_EQ(on_h100(128, 32, 227_KiB + 1_B).first, 0U);
}

TEST(Occupancy, AgreesWithCudasCalculatorOnEveryRow) {
  std::ifstream file(SYSTOLE_SHARED_DIR "/reference/occupancy.csv");
  if (!file) {
    GTEST_SKIP() << "shared/reference/occupancy.csv is absent";
  }
  unsigned rows = 0;
  std::string line;
  for (std::getline(file, line); std::getline(file, line); ++rows) {
    std::ranges::replace(line, ',', ' ');
    std::string architecture;
    BlockNeeds needs;
    std::uint64_t shared = 0;
    unsigned blocks = 0;
    std::istringstream(line) >> architecture >> needs.threads >> needs.registers >> shared >> blocks;
    needs.shared = Bytes{shared};
    EXPECT_EQ(occupancy_of(needs, sm_of(architecture)).blocks_per_sm, blocks) << line;
  }
  EXPECT_EQ(rows, 300U);
}

template <class AddressOf>
Access access_of(unsigned size, AddressOf address_of, ptx::LaneMask lanes = ptx::kAllLanes) {
  Access access{lanes, size, {}};
  for (unsigned lane = 0; lane < ptx::kLanes; ++lane) {
    access.address[lane] = Address{size} * address_of(lane);
  }
  return access;
}

TEST(Banks, AStrideCostsWhatItSharesWith32) {
  for (unsigned stride = 1; stride <= 66; ++stride) {
    const BankPasses got = bank_passes(access_of(4, [&](unsigned lane) { return lane * stride; }), BankUse::kPlain);
    EXPECT_EQ(got.passes, std::gcd(stride, 32U)) << stride;
    EXPECT_EQ(got.conflicts, got.passes - 1) << stride;
  }
}

TEST(Banks, LanesShareAWordUnlessTheyAreAtomics) {
  const Access same = access_of(4, [](unsigned) { return 7U; });
  EXPECT_EQ(bank_passes(same, BankUse::kPlain).passes, 1U);
  EXPECT_EQ(bank_passes(same, BankUse::kAtomic).passes, 32U);
  EXPECT_EQ(bank_passes(access_of(1, [](unsigned lane) { return lane; }), BankUse::kPlain).passes, 1U);
}

TEST(Banks, WideAccessesTakeAPassForEach128Bytes) {
  const auto passes = [](unsigned size, auto address_of) {
    const BankPasses got = bank_passes(access_of(size, address_of), BankUse::kPlain);
    return std::pair(got.passes, got.conflicts);
  };
  EXPECT_EQ(passes(8, [](unsigned lane) { return lane; }), std::pair(2U, 0U));
  EXPECT_EQ(passes(16, [](unsigned lane) { return lane; }), std::pair(4U, 0U));
  EXPECT_EQ(passes(16, [](unsigned lane) { return lane / 2; }), std::pair(2U, 0U));
  EXPECT_EQ(passes(16, [](unsigned lane) { return lane * 8; }), std::pair(32U, 28U));
}

TEST(AccessPatterns, MatchAPlainCountOnRandomAddresses) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const unsigned range = 1U << (3 + random() % 9);
    const Access access = access_of(
        4, [&](unsigned) { return static_cast<unsigned>(random() % range); },
        static_cast<ptx::LaneMask>(random()) | 1U);
    std::map<Address, std::set<Address>> words_of_bank;
    std::set<Address> sectors;
    std::set<Address> lines;
    for_each_lane(access.lanes, [&](unsigned lane) {
      words_of_bank[access.address[lane] / 4 % 32].insert(access.address[lane]);
      sectors.insert(access.address[lane] / 32);
      lines.insert(access.address[lane] / 128);
    });
    const auto fullest =
        *std::ranges::max_element(words_of_bank, {}, [](const auto& bank) { return bank.second.size(); });
    ASSERT_EQ(bank_passes(access, BankUse::kPlain).passes, fullest.second.size());
    ASSERT_EQ(Coalesced(access, 0).sectors(), sectors.size());
    ASSERT_EQ(Coalesced(access, 0).lines().size(), lines.size());
  }
}

TEST(SectorTags, EvictTheLineUsedLeastRecently) {
  SectorTags tags;
  tags.reset(1, 4);
  std::list<std::uint64_t> by_age;
  std::mt19937 random(2);
  for (int round = 0; round < 1000; ++round) {
    const std::uint64_t number = random() % 7;
    const bool present = by_age.remove(number) != 0;
    by_age.push_front(number);
    SectorTags::Line evicted;
    SectorTags::Line& line = tags.touch(0, number, evicted);
    ASSERT_EQ(line.valid != 0, present);
    line.valid = 1;
    ASSERT_EQ(std::uint64_t{evicted.number}, by_age.size() > 4 ? by_age.back() : SectorTags::Line::kNone);
    by_age.resize(std::min<std::size_t>(by_age.size(), 4));
  }
}

TEST(Throughput, CarriesItsRateInWhateverOrderRequestsCome) {
  for (const double rate : {0.5, 35.4, 64.0}) {
    Throughput port(rate);
    std::mt19937 random(3);
    constexpr unsigned kRequests = 20'000;
    Cycles last;
    for (unsigned i = 0; i < kRequests; ++i) {
      const Cycles at{i / 2 + random() % 200};
      const Cycles start = port.take(at, 128);
      ASSERT_GE(start, at);
      last = std::max(last, start);
    }
    EXPECT_NEAR(last.real(), kRequests * 128 / rate, 0.002 * last.real() + 200) << rate;
  }
}

TEST(Throughput, AnEarlyRequestUsesRoomBeforeALaterBacklog) {
  Throughput port(32);
  for (int i = 0; i < 1000; ++i) {
    port.take(500_cycles, 128);
  }
  EXPECT_EQ(port.take(100_cycles, 128), 100_cycles);
  EXPECT_GE(port.take(600_cycles, 128), Cycles{480 + 1000 * 4});
}

/// 64 lines, before a memory that answers in 1000 cycles.
struct SmallL2 {
  Cycles read(std::uint64_t line, std::uint8_t sectors = 0xF) {
    now += 10'000_cycles;
    return cache.read(0, now, {line, sectors}).done - now;
  }

  Cycles now;
  std::map<Direction, Bytes> moved;
  L2Timing cache{{.size = 8_KiB, .slices = 2, .ways = 4, .latency = 200_cycles},
                 1,
                 {[this](Cycles at, Direction direction, Address, Bytes size) {
                   moved[direction] += size;
                   return at + 1000_cycles;
                 }}};
};

TEST(L2, AMissFetchesItsBurstAndNoMore) {
  SmallL2 l2;
  EXPECT_EQ(l2.read(5, 0b0001), 1200_cycles);
  EXPECT_EQ(l2.read(5, 0b0010), 200_cycles);
  EXPECT_EQ(l2.moved[Direction::kRead], 64_B);
  EXPECT_EQ(l2.read(5, 0b0100), 1200_cycles);
}

TEST(L2, AHitOnALineInFlightWaitsForIt) {
  SmallL2 l2;
  l2.cache.read(0, 0_cycles, {1, 0xF});
  const LinePath::Reply second = l2.cache.read(0, 300_cycles, {1, 0xF});
  EXPECT_EQ(second.missed, 0U);
  EXPECT_NEAR(second.done.real(), 1200, 4);
}

TEST(L2, HoldsAnArrayOfItsSizeAndThrashesOnTwiceThat) {
  for (const auto& [lines, misses] : {std::pair(64U, 64U), std::pair(128U, 3 * 128U)}) {
    SmallL2 l2;
    for (unsigned i = 0; i < 3 * lines; ++i) {
      l2.read(i % lines);
    }
    EXPECT_EQ(l2.moved[Direction::kRead], 128_B * misses);
  }
}

TEST(L2, WritesReachMemoryOnlyWhenTheyAreEvicted) {
  SmallL2 l2;
  for (std::uint64_t line = 0; line < 64; ++line) {
    l2.cache.write(0, 0_cycles, {line, 0b0011});
  }
  EXPECT_TRUE(l2.moved.empty());
  for (std::uint64_t line = 64; line < 128; ++line) {
    l2.read(line);
  }
  EXPECT_EQ(l2.moved[Direction::kWrite], 64_B * 64);
}

TEST(SmClock, ConvertsBothWaysAtEachSpeed) {
  SmClock clock;
  clock.change(1000, 1.5);
  clock.change(3000, 1.25);
  EXPECT_EQ(clock.cycle_of(3400), Cycles{1000 + 3000 + 500});
  for (Tick tick = 3000; tick < 3100; ++tick) {
    EXPECT_EQ(clock.tick_of(clock.cycle_of(tick)), tick);
  }
}

}  // namespace
}  // namespace systole::sm
