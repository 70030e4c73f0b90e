#include <deque>

#include "models/vpu/rig.hpp"

namespace systole {
namespace {

using namespace bench;
using namespace hal::vpu::programs;
using hal::VpuCommand;
using hal::VpuOperand;
using hal::vpu::Builder;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr VpuOperand at(Address offset, std::uint64_t cols = 512, DataType type = DataType::kF32) {
  return VpuOperand::dense(kSram + 0x1000 + offset, cols, type);
}

/// 128 x 512, so 64 registers of each operand.
constexpr VpuCommand kBigAdd{0, 128, {at(0), at(0x4'0000), at(0x8'0000)}};

TEST(Vpu, AnUnhinderedCommandTakesLittleMoreThanItsBundles) {
  VpuRig rig({}, kVmem);
  rig.simulate([&] { rig.run(kAdd, kBigAdd); });
  EXPECT_EQ(rig.counter("bundles"), 63 + 4 + 2 + 2);
  EXPECT_EQ(rig.spent(State::kBusy), rig.counter("bundles"));
  EXPECT_LE(rig.now(), rig.counter("bundles") + 12);
  EXPECT_EQ(rig.counter("load_operations"), 128);
  EXPECT_EQ(rig.counter("alu_operations"), 64);
  EXPECT_EQ(rig.counter("store_operations"), 64);
  EXPECT_EQ(rig.counter("alu_slots"), 4 * rig.counter("bundles"));
}

TEST(Vpu, NarrowMemoryStallsItTheSameWithAndWithoutValues) {
  std::deque<VpuRig> rigs;
  for (const bool values : {true, false}) {
    for (const SramConfig& memory : {SramConfig{.read_width = 256_B}, {.write_width = 128_B}}) {
      VpuRig& rig = rigs.emplace_back(VpuConfig{.values = values}, memory);
      rig.host.run([&rig] { rig.run(kAdd, kBigAdd); });
    }
  }
  sc_core::sc_start();
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_NEAR(rigs[i].unit.last_active().real(), 128 * 512 * 4 / 128.0, 16);
    EXPECT_GT(rigs[i].spent(State::kMemory), 1900);
    EXPECT_EQ(rigs[i].unit.last_active(), rigs[i + 2].unit.last_active());
  }
}

TEST(Vpu, EveryPassOverARowAndEveryRowGroupsBiasCostsBandwidth) {
  VpuRig rig;
  rig.simulate([&] {
    rig.run(kSoftmax, {0, 16, {at(0), at(0x4'0000)}});
    EXPECT_EQ(rig.counter("read_bytes"), 3 * 16 * 2048);
    rig.run(kBiasRelu, {0, 16, {at(0), {{kSram + 0x8'0000, 0}, 512, DataType::kF32}, at(0)}});
    EXPECT_EQ(rig.counter("read_bytes"), (4 * 16 + 2) * 2048);
  });
}

TEST(Vpu, CommandsRecordTheirExactRanges) {
  struct : CommandObserver {
    void on_submitted(std::string_view, const Command& command) override { last = command; }
    void on_started(std::string_view, const Command&) override {}
    void on_finished(std::string_view, const Command&, Cycles) override {}
    Command last;
  } observer;
  VpuRig rig;
  rig.unit.observe(observer);
  const VpuOperand x{{kSram + 0x1000, 100}, 10, DataType::kBf16};
  const VpuOperand gain{{kSram + 0x2000, 0}, 10, DataType::kF32};
  const VpuOperand scale{{kSram + 0x1020, 100}, 1, DataType::kF32};
  rig.simulate([&] { rig.run(kRmsNorm, {0, 5, {x, gain, x, scale, at(0)}}); });
  const StridedRange rows = StridedRange::rows(x.address, 20_B, 5, 100);
  EXPECT_THAT(observer.last.reads, ElementsAre(rows, StridedRange::contiguous(gain.address, 40_B)));
  EXPECT_THAT(observer.last.writes, ElementsAre(rows, StridedRange::rows(scale.address, 4_B, 5, 100)));
}

TEST(Vpu, QueuedCommandsKeepTheirProgramAndSeeEarlierResultsInAForeignMemory) {
  VpuRig rig;
  rig.foreign.waits = ns(5);
  rig.next = kForeign;
  rig.simulate([&] {
    const VpuOperand x = rig.tile(DataType::kF32, 1, {3, 4});
    rig.load(0, hal::vpu::build([](Builder& p) { p.store(0, p.load(0) + 1.0F); }));
    rig.vpu.submit({0, 2, {x}}, {.wait = {hal::SemaphoreCount::of(0, 1)}});
    rig.load(0, hal::vpu::build([](Builder& p) { p.store(0, p.load(0) * 10.0F); }));
    rig.vpu.submit({0, 2, {x}});
    rig.sync.signal(hal::SemaphoreCount::of(0, 1));
    rig.vpu.drain();
    EXPECT_THAT(rig.values(x, 2), ElementsAre(40, 50));
  });
  EXPECT_GT(rig.spent(State::kHazard), 0);
}

TEST(Vpu, NonsenseIsAFaultThatAResetClears) {
  VpuRig rig({.registers = 4});
  const auto expect = [&](const char* text) {
    EXPECT_THAT(rig.fault(), HasSubstr(text));
    rig.pulse_reset();
  };
  const std::pair<VpuCommand, const char*> commands[]{
      {{0, 0, {at(0), at(0), at(0)}}, "rows must be"},
      {{0, 1, {at(0), at(0)}}, "operand 0 has 512 columns, but is used in a loop over the 0 of operand 2"},
      {{0, 1, {at(0, 1U << 24U), at(0), at(0)}}, "operand 0 needs from 1 to"},
      {{0, 1, {at(0), at(0, 512, DataType::kI32), at(0)}}, "operand 1 is i32, but the program uses it as floats"},
      {{0, 1, {at(0), at(0, 512, DataType{99}), at(0)}}, "has type 99"},
      {{0, 2, {at(0), at(0), at(4)}}, "overlaps operand 0"},
      {{0, 2, {at(0), at(0), {{kSram, 4}, 512, DataType::kF32}}}, "only 4 apart"},
      {{0, 2, {{{~Address{7}, 4}, 512, DataType::kF32}, at(0), at(0)}}, "past the last address"},
      {{0, 2, {at(0), at(0), at(0x1000'0000)}}, "write of 0x30001000"},
  };
  rig.simulate([&] {
    for (const auto& [command, text] : commands) {
      rig.run(kAdd, command);
      expect(text);
    }
    rig.vpu.submit(kBigAdd);
    expect("no program has been loaded into slot 0");
    rig.load(64, kAdd);
    expect("the slots are 0 to 63");
    rig.vpu.load(0, 0x10, 4);
    expect("no memory that the unit can reach");
    rig.vpu.load(0, kSram, 257);
    expect("it has 257 words");
    rig.vpu.load(0, kSram + 0x800, 4);
    EXPECT_EQ(rig.unit.fault()->site.line, __LINE__ - 1);
    expect("word 0: 0x00000000 is no instruction");
    rig.load(0, hal::vpu::build([](Builder& p) {
               std::array<hal::vpu::Float, 40> values;
               std::ranges::generate(values, [&] { return p.load(0); });
               std::ranges::for_each(values, [&](auto value) { p.store(5, value); });
             }));
    expect("more values at once than the 4 registers hold");
    rig.run(kAdd, kBigAdd);
    EXPECT_EQ(rig.fault(), "");
  });
}

TEST(Vpu, ACorruptedProgramRunsOrFaults) {
  VpuRig rig;
  std::mt19937 random(3);
  unsigned ran = 0;
  rig.simulate([&] {
    for (int round = 0; round < 600; ++round) {
      auto program = kFlashStep<Masking::kTile>;
      reinterpret_cast<std::uint8_t*>(program.words)[random() % sizeof program] =
          static_cast<std::uint8_t>(random() % 90);
      rig.run(program, {0,
                        9,
                        {at(0, 130), at(0x2000, 130), at(0x4000, 1), at(0x5000, 1), at(0x6000, 20),
                         at(0x7000, 130, DataType::kBool)}});
      EXPECT_NE(rig.vpu.read(hal::queue::kCompleted) == 1, rig.unit.fault().has_value());
      ran += rig.unit.fault() ? 0U : 1U;
      rig.pulse_reset();
    }
  });
  EXPECT_GT(ran, 50);
  EXPECT_LT(ran, 550);
}

TEST(Vpu, RefusesAMachineThatCannotBeBuilt) {
  EXPECT_THAT(refusal<Vpu>([](VpuConfig& c) { c.lanes = 0; }), HasSubstr("lanes must be"));
  EXPECT_THAT(refusal<Vpu>([](VpuConfig& c) { c.registers = 3; }), HasSubstr("registers must be"));
  EXPECT_THAT(refusal<Vpu>([](VpuConfig& c) { c.store.count = 0; }), HasSubstr("slot must number"));
  EXPECT_THAT(refusal<Vpu>([](VpuConfig& c) { c.alu.latency = {}; }), HasSubstr("latency must be"));
}

}  // namespace
}  // namespace systole
