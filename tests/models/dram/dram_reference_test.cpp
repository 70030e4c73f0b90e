#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>

#include "traffic.hpp"

namespace systole {
namespace {

using namespace dram_traffic;
using enum Direction;

TEST(DramReference, UnloadedLatenciesEqualThoseOfDramsim3) {
  const auto latencies = [](const DramConfig& config) {
    DramTiming dram(config);
    const auto read = [&](Picoseconds at, Address address) {
      return (dram.access(at, kRead, StridedRange::contiguous(address, 64_B)) - at).real() / 1000;
    };
    return std::array{read(0_us, 0), read(1_us, 64), read(2_us, 1U << 18U)};
  };
  EXPECT_EQ(latencies(reference_hbm2()), (std::array{31.0, 17.0, 45.0}));
  EXPECT_EQ(latencies(reference_ddr3()), (std::array{33.75, 20.0, 47.5}));
}

TEST(DramReference, BandwidthIsNearThatOfDramsim3) {
  std::ifstream file(SYSTOLE_SHARED_DIR "/reference/dram.csv");
  if (!file) {
    GTEST_SKIP() << "no " SYSTOLE_SHARED_DIR "/reference/dram.csv";
  }
  std::string line;
  std::getline(file, line);
  double errors = 0;
  int rows = 0;
  for (; std::getline(file, line); ++rows) {
    std::istringstream cells(line);
    std::array<std::string, 6> row;
    for (std::string& cell : row) {
      std::getline(cells, cell, ',');
    }
    const auto& [platform, pattern, stride, mix, requests, expected] = row;
    const unsigned writes = mix == "write" ? 3 : (mix == "2r1w" ? 1 : 0);
    const double measured = rate(platform == "dram-hbm2" ? reference_hbm2() : reference_ddr3(),
                                 Trace{pattern == "random" ? 0 : std::stoull(stride), writes, std::stoull(requests)});
    const double error = std::abs(measured / std::stod(expected) - 1);
    EXPECT_LT(error, 0.25) << line << ": " << measured;
    errors += error;
  }
  ASSERT_GT(rows, 0);
  EXPECT_LT(errors / rows, 0.10);
}

TEST(DramReference, MeasuredTpuRatesAreWithinReach) {
  const std::vector reads{contiguous(kRead, 0)};
  const auto error = [](const DramConfig& config, const std::vector<Stream>& streams, double measured) {
    return std::abs(rate(config, streams, 2000) / measured - 1);
  };
  const DramConfig v4{.size = 32_GiB, .bandwidth = 1200_GBps, .channels = 32, .t_refi = 1950_ns};
  const DramConfig v5e;
  const DramConfig v6e{.size = 32_GiB, .bandwidth = 1638_GBps, .channels = 32, .write_batch = 84};
  const DramConfig half_v7x{
      .size = 96_GiB, .bandwidth = 3690_GBps, .channels = 64, .queue_depth = 256, .write_batch = 160};
  EXPECT_LT(error(v4, reads, 1023), 0.01);
  EXPECT_LT(error(v5e, reads, 754), 0.01);
  EXPECT_LT(error(v5e, copy(), 657), 0.01);
  EXPECT_LT(error(v6e, copy(), 1360), 0.01);
  EXPECT_LT(error(half_v7x, copy(), 3200), 0.01);
}

}  // namespace
}  // namespace systole
