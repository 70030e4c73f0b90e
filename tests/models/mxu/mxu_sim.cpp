#include <deque>
#include <random>
#include <systole/mxu/mxu.hpp>

#include "models/bench.hpp"

namespace systole {
namespace {

using namespace bench;
using testing::ElementsAre;
using testing::HasSubstr;
using Bench = Rig<Mxu, hal::MxuCommand>;
using Sums = std::vector<std::int32_t>;

constexpr std::uint64_t kRows = 8;
constexpr std::uint64_t kCols = 4;
MxuConfig small() { return {.array = {.rows = kRows, .cols = kCols}}; }
constexpr std::uint64_t one_fold(std::uint64_t steps) { return 2 * kRows + kCols + steps - 2; }

constexpr Address kA = 0;
constexpr Address kB = 0x4000;
constexpr Address kAddend = 0x8000;
constexpr Address kC = 0x1'0000;

/// A product of i8 into i32, whose operands' rows are padded.
hal::MxuCommand product(std::uint64_t m, std::uint64_t n, std::uint64_t k, Address base = kSram) {
  return {m,
          n,
          k,
          {base + kA, 100},
          {base + kB, 101},
          {base + kC, 4 * n},
          {base + kAddend, 4 * n + 8},
          DataType::kI8,
          DataType::kI32};
}

void fill(Host& host, Address base = kSram) { host.poke(base, pattern(kC)); }

/// What the command should give, from what memory holds now.
Sums reference(Host& host, const hal::MxuCommand& command) {
  const auto element = [&](hal::Matrix matrix, std::uint64_t row, std::uint64_t col) {
    return host.peek<std::int8_t>(matrix.from(row, col).address, 1).at(0);
  };
  Sums sums;
  for (std::uint64_t i = 0; i < command.m; ++i) {
    for (std::uint64_t j = 0; j < command.n; ++j) {
      std::int64_t sum = command.add != 0 ? host.peek<std::int32_t>(command.addend.from(i, 4 * j).address, 1).at(0) : 0;
      for (std::uint64_t l = 0; l < command.k; ++l) {
        const bool transposed = command.transpose_b != 0;
        sum += std::int64_t{element(command.a, i, l)} * element(command.b, transposed ? j : l, transposed ? l : j);
      }
      sums.push_back(static_cast<std::int32_t>(sum));
    }
  }
  return sums;
}

/// Runs a command to its end, and checks its sums.
void multiply(Bench& rig, const hal::MxuCommand& command) {
  const Sums expected = reference(rig.host, command);
  rig.queue.submit(command);
  rig.queue.drain();
  EXPECT_EQ(rig.fault(), "");
  EXPECT_EQ(rig.host.peek<std::int32_t>(command.c.address, expected.size()), expected);
}

void run(Bench& rig, const hal::MxuCommand& command) {
  rig.simulate([&] {
    fill(rig.host);
    multiply(rig, command);
  });
}

TEST(Mxu, OnAnIdealMemoryACommandTakesTheCyclesOfTheTable) {
  struct Case {
    Dataflow dataflow;
    ProductShape size;
    std::uint64_t folds;
    std::uint64_t steps;
  };
  std::deque<Bench> rigs;
  for (const Case& c : {Case{Dataflow::kWeightStationary, {19, 9, 17}, 9, 19},
                        {Dataflow::kWeightStationary, {3, 8, 16}, 4, 3},
                        {Dataflow::kInputStationary, {19, 9, 17}, 15, 9},
                        {Dataflow::kInputStationary, {5, 1, 1}, 2, 1},
                        {Dataflow::kOutputStationary, {19, 9, 17}, 9, 17},
                        {Dataflow::kOutputStationary, {9, 5, 2}, 4, 2}}) {
    for (const unsigned buffers : {1U, 2U}) {
      for (const Fidelity fidelity : {Fidelity::kTile, Fidelity::kPe}) {
        Bench& rig = rigs.emplace_back(MxuConfig{.array = {kRows, kCols, c.dataflow, buffers, 1, fidelity}});
        const std::uint64_t next = buffers == 1 ? one_fold(c.steps) : std::max(c.steps, kRows);
        rig.host.run([&rig, c, cycles = one_fold(c.steps) + (c.folds - 1) * next] {
          fill(rig.host);
          multiply(rig, product(c.size.m, c.size.n, c.size.k));
          EXPECT_EQ(rig.now(), cycles);
          EXPECT_EQ(rig.spent(State::kBusy), cycles);
          EXPECT_EQ(rig.counter("folds"), c.folds);
          EXPECT_EQ(rig.counter("multiply_adds"), c.size.m * c.size.n * c.size.k);
          EXPECT_EQ(rig.counter("padded_multiply_adds"), c.folds * c.steps * kRows * kCols);
        });
      }
    }
  }
  sc_core::sc_start();
}

TEST(Mxu, BackToBackCommandsOverlapAsFoldsDoEvenWhenTheyAccumulateInPlace) {
  Bench rig(small());
  hal::MxuCommand command = product(16, 4, 16);
  Sums expected;
  rig.simulate([&] {
    fill(rig.host);
    expected = reference(rig.host, command);
    command.addend = command.c;
    command.add = 1;
    for (int i = 0; i < 3; ++i) {
      rig.queue.submit(command);
    }
  });
  std::ranges::for_each(expected, [](std::int32_t& sum) { sum *= 3; });
  EXPECT_EQ(rig.host.peek<std::int32_t>(kSram + kC, 64), expected);
  EXPECT_EQ(rig.now(), one_fold(16) + std::uint64_t{5} * 16);
}

TEST(Mxu, AStreamLongerThanTheAccumulatorIsCutIntoEqualSegments) {
  MxuConfig config = small();
  config.accumulator_rows = 16;
  config.array.buffers = 1;
  Bench rig(config);
  run(rig, product(33, 4, 16));
  EXPECT_EQ(rig.now(), 6 * one_fold(11));
}

TEST(Mxu, ARateDividesTheStream) {
  MxuConfig config = small();
  config.int8_rate = 2;
  Bench rig(config);
  run(rig, product(41, 4, 16));
  EXPECT_EQ(rig.now(), one_fold(21) + 21);
}

TEST(Mxu, AddsAMatrixOrABiasAndTransposesB) {
  Bench rig(small());
  rig.simulate([&] {
    fill(rig.host);
    hal::MxuCommand command = product(5, 11, 19);
    command.add = 1;
    multiply(rig, command);
    command.addend.stride = 0;
    multiply(rig, command);
    command.transpose_b = 1;
    multiply(rig, command);
  });
}

TEST(Mxu, NarrowsOnceOnTheWayOut) {
  Bench rig({.array = {.rows = 1, .cols = 1}});
  rig.simulate([&] {
    // (256 1 1) times the columns (1 1 1) and (1 1 0): 258 is a bf16, and 257 is a tie that goes to the even 256.
    rig.host.poke<std::uint16_t>(kSram + kA, {0x4380, 0x3f80, 0x3f80});
    rig.host.poke<std::uint16_t>(kSram + kB, {0x3f80, 0x3f80, 0x3f80, 0x3f80, 0x3f80, 0});
    rig.queue.submit(
        {1, 2, 3, {kSram + kA, 6}, {kSram + kB, 4}, {kSram + kC, 4}, {}, DataType::kBf16, DataType::kBf16});
  });
  EXPECT_THAT(rig.host.peek<std::uint16_t>(kSram + kC, 3), ElementsAre(0x4381, 0x4380, 0));
}

TEST(Mxu, AStarvedPortStallsTheArray) {
  Bench rig(small(), {.read_width = 1_B});
  run(rig, product(16, 4, 40));
  const std::uint64_t fetch = 16 * kRows + kRows * kCols;
  EXPECT_EQ(rig.now(), 5 * fetch + one_fold(16));
  EXPECT_EQ(rig.spent(State::kMemory), fetch + 4 * (fetch - 16));
}

TEST(Mxu, ASlowWriteBackFillsBothAccumulatorBanksAndStallsTheArray) {
  Bench rig(small(), {.write_width = 1_B});
  rig.simulate([&] {
    rig.queue.submit(product(40, 40, 8));
    // Strips of 640 bytes: three are under way when the first is summed and the second then fills the other bank.
    sc_core::wait(ns(600));
    EXPECT_EQ(rig.counter("folds"), 3);
  });
  EXPECT_EQ(rig.now(), one_fold(40) + 6400);
}

TEST(Mxu, RestsToKeepToItsSustainedRate) {
  MxuConfig config = small();
  config.sustained = 0.8;
  Bench rig(config);
  run(rig, product(18, 4, 72));
  // Folds enter every 22.5 cycles.
  EXPECT_EQ(rig.now(), 180 + one_fold(18));
  EXPECT_EQ(rig.spent(State::kThrottle), 180 - 8 * 18);
}

TEST(Mxu, ACommandWaitsForTheOneThatWritesItsOperand) {
  std::deque<Bench> rigs;
  for (const auto& [base, latency] : {std::pair{kSram, 0U}, {kForeign, 10U}}) {
    MxuConfig config = small();
    config.port.outstanding = 64;
    Bench& rig = rigs.emplace_back(config);
    rig.foreign.waits = ns(latency);
    rig.host.run([&rig, base = base, latency = std::uint64_t{latency}] {
      fill(rig.host, base);
      const hal::MxuCommand first = product(16, 4, 8, base);
      hal::MxuCommand second = first;
      second.a = first.c;
      second.c.address += 0x1000;
      rig.queue.submit(first);
      rig.queue.submit(second);
      rig.queue.drain();
      EXPECT_EQ(rig.host.peek<std::int32_t>(second.c.address, 64), reference(rig.host, second));
      EXPECT_EQ(rig.now(), 2 * (latency + one_fold(16) + latency));
      EXPECT_EQ(rig.spent(State::kHazard), one_fold(16) - 16 + latency);
    });
  }
  sc_core::sc_start();
}

/// Three commands of random shapes; the second reads what the first writes.
void run_chain(Bench& rig, Address base, std::mt19937 random, bool values) {
  fill(rig.host, base);
  std::vector<hal::MxuCommand> commands;
  for (Address i = 0; i < 3; ++i) {
    hal::MxuCommand command = product(1 + random() % 20, 1 + random() % 20, 1 + random() % 20, base);
    command.c.address += i * 0x2000;
    command.add = random() % 2 == 0 ? 1 : 0;
    command.transpose_b = random() % 2 == 0 ? 1 : 0;
    command.a = i == 1 ? commands[0].c : command.a;
    rig.queue.submit(commands.emplace_back(command));
  }
  rig.queue.drain();
  EXPECT_EQ(rig.queue.read(hal::queue::kCompleted), 3);
  for (const hal::MxuCommand& command : commands) {
    const std::size_t size = command.m * command.n;
    EXPECT_EQ(rig.host.peek<std::int32_t>(command.c.address, size), values ? reference(rig.host, command) : Sums(size));
  }
  std::uint64_t total = 0;
  for (const auto& [state, cycles] : rig.unit.record(rig.clock->now()).cycles) {
    total += cycles.count();
  }
  EXPECT_EQ(total, rig.now());
}

TEST(Mxu, PeTileAndTimingOnlyAgreeOnTheCyclesOfEveryState) {
  std::mt19937 random(1);
  const auto up_to = [&](unsigned most) { return static_cast<unsigned>(1 + random() % most); };
  std::deque<Bench> rigs;
  for (unsigned round = 0; round < 60; ++round) {
    MxuConfig config{.array = {up_to(9), up_to(9), static_cast<Dataflow>(round % 3), up_to(2), up_to(3)},
                     .int8_rate = up_to(3),
                     .accumulator_rows = up_to(24),
                     .sustained = up_to(4) / 4.0,
                     .queue_depth = up_to(3),
                     .port = {.burst = Bytes{up_to(64)}, .outstanding = up_to(16), .chunk = Bytes{7 + up_to(200)}}};
    const SramConfig memory{
        .read_width = Bytes{up_to(40)}, .write_width = Bytes{up_to(40)}, .latency = Cycles{round % 5}};
    for (int variant = 0; variant < 3; ++variant) {
      config.array.fidelity = variant == 1 ? Fidelity::kPe : Fidelity::kTile;
      config.values = variant != 2;
      Bench& rig = rigs.emplace_back(config, memory);
      rig.foreign.annotates = ns(round % 7);
      rig.host.run([&rig, round, values = config.values] {
        run_chain(rig, round % 4 == 0 ? kForeign : kSram, std::mt19937(round), values);
      });
    }
  }
  sc_core::sc_start();
  const Cycles end = rigs[0].clock->now();
  for (std::size_t i = 0; i < rigs.size(); ++i) {
    EXPECT_EQ(rigs[i].unit.record(end).cycles, rigs[i / 3 * 3].unit.record(end).cycles) << "rig " << i;
  }
}

TEST(Mxu, ResetInMidCommandLeavesItCleanAndUsable) {
  std::deque<Bench> rigs;
  for (const Fidelity fidelity : {Fidelity::kTile, Fidelity::kPe}) {
    MxuConfig config = small();
    config.array.fidelity = fidelity;
    Bench& rig = rigs.emplace_back(config);
    rig.unit.probes();
    rig.foreign.waits = ns(9);
    rig.host.run([&rig] {
      fill(rig.host);
      rig.queue.submit(product(16, 40, 40, kForeign));
      sc_core::wait(ns(149));
      rig.pulse_reset();
      multiply(rig, product(16, 4, 16));
      EXPECT_EQ(rig.now(), 150 + one_fold(16) + 16);
    });
  }
  sc_core::sc_start();
}

TEST(Mxu, BadDescriptorsAndAddressesAreFaults) {
  Bench rig(small());
  rig.simulate([&] {
    const auto fault_of = [&](const hal::MxuCommand& command) {
      rig.pulse_reset();
      rig.queue.submit(command);
      rig.queue.drain();
      return rig.fault();
    };
    EXPECT_EQ(fault_of(product(0, 4, 8)), "command 0: m, n and k are 0, 4 and 8; each must be from 1 to 2^32");
    hal::MxuCommand command = product(1, 4, 8);
    command.a.address = 0x40;
    EXPECT_THAT(fault_of(command), HasSubstr("command 1: read of 0x40 + 8 bytes: no one memory"));
    command = product(1, 4, 8);
    command.c.address = 0x80;
    EXPECT_THAT(fault_of(command), HasSubstr("command 2: write of 0x80 + 16 bytes: no one memory"));
  });
}

TEST(Mxu, RefusesBadConfigs) {
  EXPECT_THAT(refusal<Mxu>([](auto& c) { c.array.rows = 0; }), HasSubstr("rows is 0"));
  EXPECT_THAT(refusal<Mxu>([](auto& c) { c.bf16_rate = 0; }), HasSubstr("rate must"));
  EXPECT_THAT(refusal<Mxu>([](auto& c) { c.int8_rate = 65; }), HasSubstr("rate must"));
  EXPECT_THAT(refusal<Mxu>([](auto& c) { c.accumulator_rows = 0; }), HasSubstr("accumulator_rows must"));
  EXPECT_THAT(refusal<Mxu>([](auto& c) { c.sustained = 1.1; }), HasSubstr("sustained must"));
}

}  // namespace
}  // namespace systole
