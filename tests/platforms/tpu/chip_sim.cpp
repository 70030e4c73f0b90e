// A whole chip as one block in someone else's SoC, on that SoC's memory.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <systole/hal/control_registers.hpp>
#include <systole/host/matmul/matmul_planner.hpp>
#include <systole/host/shipped.hpp>
#include <systole/tpu/tpu_chip.hpp>

#include "models/bench.hpp"

namespace systole {
namespace {

using namespace bench;

constexpr std::size_t kM = 32;
constexpr std::size_t kN = 64;
constexpr std::size_t kK = 256;
constexpr Address kA = 0;
constexpr Address kB = kA + kM * kK;
constexpr Address kC = kB + kK * kN;
constexpr Address kImage = 0x10000;
constexpr hal::MxuCommand kProduct{.m = kM,
                                   .n = kN,
                                   .k = kK,
                                   .a = {hal::map::kHbm + kA, kK},
                                   .b = {hal::map::kHbm + kB, kN},
                                   .c = {hal::map::kHbm + kC, kN * 4},
                                   .type = DataType::kI8,
                                   .out_type = DataType::kI32};

struct Soc {
  explicit Soc(unsigned cores = 1, std::uint32_t seed = 1) : config(config_of(cores)), chip(unique("chip"), config) {
    host.socket.bind(chip.registers);
    chip.memory.bind(memory.socket);
    chip.irq(host.unit_irq);
    chip.reset(reset);
    chip.load_firmware(shipped_kernel("matmul"));
    memory.bytes = pattern(1U << 19U, seed);
  }

  /// One burst of 64 bytes in flight each way, so that a memory's latency adds up burst by burst.
  static TpuConfig config_of(unsigned cores) {
    auto tpu = std::get<TpuConfig>(shipped_platform("tpu-v5e", {"clock=1GHz", "dma.count=1", "mxu.cols=16"}));
    tpu.cores = cores;
    tpu.external_memory = true;
    tpu.core.dma.port.burst = 64_B;
    tpu.core.dma.port.outstanding = 1;
    return tpu;
  }

  static Address control(unsigned core) { return core_address(core, hal::map::kControl); }

  void launch() {
    FirmwareLaunch launch;
    for (hal::MatmulArguments core : plan_matmul(config, kProduct)) {
      core.overlap = 0;
      launch.add_core(core);
    }
    for (unsigned core = 0; core < config.cores; ++core) {
      for (std::size_t i = 0; i < launch.arguments[core].size(); ++i) {
        host.write(hal::control::kArguments.at(control(core), i), launch.arguments[core][i]);
      }
      host.write(hal::control::kStart.at(control(core)), 1);
    }
  }

  /// Sleeps until every core has stopped, and returns how long that took.
  sc_core::sc_time finish() {
    const auto start = sc_core::sc_time_stamp().value();
    for (unsigned core = 0; core < config.cores; ++core) {
      host.write(hal::unit::kIrqEnable.at(control(core)), hal::unit::kIdle | hal::unit::kFault);
      while ((status(core) & (hal::unit::kIdle | hal::unit::kFault)) == 0) {
        sc_core::wait(host.unit_irq.posedge_event());
      }
      host.write(hal::unit::kIrqEnable.at(control(core)), 0);
    }
    return sc_core::sc_time::from_value(sc_core::sc_time_stamp().value() - start);
  }

  std::uint64_t status(unsigned core = 0) { return host.read(hal::unit::kStatus.at(control(core))); }

  void pulse_reset() {
    for (const bool level : {true, false}) {
      reset.write(level);
      sc_core::wait(ns(1000));
    }
  }

  void expect_product() {
    const auto a = host.peek<std::int8_t>(kProduct.a.address, kM * kK);
    const auto b = host.peek<std::int8_t>(kProduct.b.address, kK * kN);
    std::vector<std::int32_t> c(kM * kN);
    for (std::size_t i = 0; i < c.size(); ++i) {
      for (std::size_t k = 0; k < kK; ++k) {
        c[i] += a[i / kN * kK + k] * b[k * kN + i % kN];
      }
    }
    EXPECT_EQ(host.peek<std::int32_t>(kProduct.c.address, c.size()), c);
  }

  TpuConfig config;
  TpuChip chip;
  ForeignMemory memory;
  Host host;
  sc_core::sc_signal<bool> reset{unique("reset")};
};

TEST(Chip, EachBurstCostsTheHostMemorysExtraLatency) {
  Soc soc;
  soc.host.run([&] {
    soc.memory.annotates = ns(20);
    soc.launch();
    const sc_core::sc_time fast = soc.finish();
    const auto bursts = static_cast<double>(soc.memory.bursts.size());
    soc.memory.waits = ns(30);
    soc.launch();
    EXPECT_NEAR((soc.finish() - fast) / ns(30), bursts, 0.01 * bursts);
    EXPECT_GE(bursts, (kM * kK + kK * kN + 4 * kM * kN) / 64);
    soc.expect_product();
  });
  sc_core::sc_start();
}

TEST(Chip, TwoInstancesDoNotDisturbEachOther) {
  Soc first(2, 1);
  Soc second(2, 2);
  first.host.run([&] {
    first.launch();
    const sc_core::sc_time alone = first.finish();
    second.host.run([&, alone] {
      sc_core::wait(ns(333));
      second.launch();
      EXPECT_EQ(second.finish(), alone);
      second.expect_product();
    });
    first.launch();
    EXPECT_EQ(first.finish(), alone);
    first.expect_product();
  });
  sc_core::sc_start();
}

TEST(Chip, ResetAtAnyMomentLeavesItClean) {
  Soc soc(2);
  soc.memory.waits = ns(10);
  soc.host.run([&] {
    soc.launch();
    const sc_core::sc_time whole = soc.finish();
    for (int tenth = 1; tenth < 10; ++tenth) {
      soc.launch();
      sc_core::wait(ns(1) * std::floor(whole / ns(10) * tenth));
      soc.pulse_reset();
      soc.host.poke(kProduct.c.address, Data(4 * kM * kN));
      soc.launch();
      EXPECT_EQ(soc.finish(), whole);
      soc.expect_product();
    }
  });
  sc_core::sc_start();
}

TEST(Chip, AUnitsFaultInterruptsTheHost) {
  Soc soc;
  soc.host.run([&] {
    soc.memory.failing = {kB + 5, 1_B};
    soc.launch();
    soc.finish();
    EXPECT_NE(soc.status() & hal::unit::kFault, 0);
    EXPECT_NE(soc.host.read(hal::unit::kStatus.at(core_address(0, hal::map::dma(0)))) & hal::unit::kFault, 0);
    soc.memory.failing = {};
    soc.pulse_reset();
    soc.launch();
    soc.finish();
    soc.expect_product();
  });
  sc_core::sc_start();
}

TEST(Chip, TheHostMayDriveAUnitItselfAndSleepOnTheInterrupt) {
  Soc soc;
  soc.memory.waits = ns(1);
  soc.host.run([&] {
    hal::MxuDriver<Host::Bus> mxu({&soc.host}, core_address(0, hal::map::mxu(2)));
    mxu.submit(kProduct);
    mxu.drain();
    soc.expect_product();
    EXPECT_EQ(mxu.read(hal::queue::kCompleted), 1);
  });
  sc_core::sc_start();
}

TEST(Chip, TheHostMayLoadFirmwareFromItsOwnMemory) {
  Soc soc;
  soc.chip.load_firmware(shipped_kernel("copy"));
  std::ifstream file(SYSTOLE_DATA_DIR "/kernels/matmul.elf", std::ios::binary);
  const Data image{std::istreambuf_iterator<char>(file), {}};
  soc.host.run([&] {
    ASSERT_EQ(soc.host.poke(hal::map::kHbm + kImage, image), image.size());
    soc.host.write(hal::control::kImage.at(Soc::control(0)), hal::map::kHbm + kImage);
    soc.host.write(hal::control::kLoad.at(Soc::control(0)), image.size());
    soc.launch();
    soc.finish();
    soc.expect_product();
    soc.host.write(hal::control::kLoad.at(Soc::control(0)), 100);
    EXPECT_THAT(soc.chip.units().front()->fault()->text, testing::HasSubstr("truncated"));
  });
  sc_core::sc_start();
}

}  // namespace
}  // namespace systole
