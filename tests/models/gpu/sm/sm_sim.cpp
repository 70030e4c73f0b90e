// An SM alone, and a chip, as parts of someone else's SoC.
#include <numeric>
#include <systole/gpu/gpu_chip.hpp>
#include <systole/sm/sm.hpp>

#include "models/bench.hpp"

namespace systole {
namespace {

using namespace bench;

std::shared_ptr<const ptx::Kernel> kernel_with(const std::string& body) {
  return ptx::load_kernel(R"(.version 8.3
.target sm_90
.address_size 64
.visible .entry k(.param .u64 data) {
  .reg .pred p;
  .reg .b32 t, v, w, s;
  .reg .b64 base, own;
  .shared .align 128 .b8 tile[256];
  .shared .align 8 .b64 bar;
  ld.param.u64 base, [data];
  mov.u32 t, %tid.x;
  mov.u32 v, %ctaid.x;
  mad.lo.u32 v, v, 32, t;
  mad.wide.u32 own, v, 4, base;
  mov.u32 s, tile;
  mad.lo.u32 s, t, 4, s;
)" + body + "\n}",
                          {.file = "k.ptx"});
}

/// `base` is where the host sees the launch registers.
void launch_and_wait(Host& host, Address base, std::uint64_t blocks, Address data) {
  host.write(hal::gpu::kGrid.at(base), blocks);
  host.write(hal::gpu::kBlock.at(base), 32);
  host.write(hal::gpu::kParameters.at(base), data);
  host.write(hal::gpu::kSubmit.at(base), 1);
  hal::DmaDriver<Host::Bus>({&host}, base).drain();
}

class SmAlone : public testing::Test {
 protected:
  SmAlone() {
    host.socket.bind(sm.registers);
    sm.memory.bind(memory.socket);
    sm.irq(host.unit_irq);
    sm.reset(reset);
    for (std::size_t i = 0; i < 1024; ++i) {
      const auto word = static_cast<std::uint32_t>(i);
      std::memcpy(&memory.bytes[4 * i], &word, 4);
    }
  }

  void run(const std::string& body, std::uint64_t blocks = 1) {
    sm.add_kernel(kernel_with(body));
    host.run([this, blocks] { launch_and_wait(host, 0, blocks, 0); });
    sc_core::sc_start();
    EXPECT_THAT(memory.findings(), testing::IsEmpty());
  }

  std::uint32_t word(std::size_t index) const {
    std::uint32_t value = 0;
    std::memcpy(&value, &memory.bytes[4 * index], 4);
    return value;
  }

  Host host;
  conformance::WaitingMemory memory{"memory", 16_KiB, ns(500)};
  Sm sm{"sm", {.clock = 1_GHz, .blocks = 2, .block_latency = 0_cycles}};
  sc_core::sc_signal<bool> reset{"reset"};
};

TEST_F(SmAlone, LoadsOverlapAndALoadSeesTheStoreBeforeIt) {
  run(R"(ld.global.u32 v, [own]; ld.global.u32 w, [own+128]; add.u32 v, v, w; st.global.u32 [own+256], v;
         ld.volatile.global.u32 w, [own+256]; st.global.u32 [own+384], w;)");
  for (std::uint32_t lane = 0; lane < 32; ++lane) {
    EXPECT_EQ(word(96 + lane), lane + 32 + lane);
  }
  // Two loads at once, a store, a load and a store.
  EXPECT_THAT(sm.record(sm.clock().now()).cycles_in(State::kMemory).count(), testing::Gt(2 * 500U));
  EXPECT_NEAR(sm.last_active().real(), 4 * 500 + 100, 100);
}

TEST_F(SmAlone, AtomicsOfAllItsBlocksAddUp) {
  run("atom.global.add.u32 v, [base+4096], 1; mul.wide.u32 own, v, 4; red.global.add.u32 [own], 1000;", 5);
  EXPECT_EQ(word(1024), 160U);
  for (std::uint32_t i = 0; i < 161; ++i) {
    EXPECT_EQ(word(i), i < 160 ? i + 1000 : i);
  }
}

TEST_F(SmAlone, AsynchronousCopiesGoThroughTheSocket) {
  run(R"(cp.async.ca.shared.global [s], [own], 4; cp.async.wait_all;
         setp.eq.u32 p, t, 0;
         @p mbarrier.init.shared.b64 [bar], 1;
         @p mbarrier.arrive.expect_tx.shared.b64 _, [bar], 128;
         @p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile+128], [base+1024], 128, [bar];
         bar.sync 0;
         { .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [bar], 0; @!done bra again; }
         @p cp.async.bulk.global.shared::cta.bulk_group [base+2048], [tile], 256;
         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;)");
  for (std::uint32_t lane = 0; lane < 32; ++lane) {
    EXPECT_EQ(word(512 + lane), lane);
    EXPECT_EQ(word(544 + lane), 256 + lane);
  }
}

TEST_F(SmAlone, AnErrorFromMemoryNamesTheBlockWarpAndLine) {
  run("st.global.u32 [own+16384], t;");
  ASSERT_TRUE(sm.fault());
  EXPECT_THAT(sm.fault()->text, testing::StartsWith("block (0, 0, 0), warp 0, at k.ptx:17"));
}

TEST_F(SmAlone, AResetClearsAFaultAndTheWorkInFlight) {
  sm.add_kernel(kernel_with("ld.global.u32 v, [own]; trap;"));
  sm.add_kernel(kernel_with("st.global.u32 [own], 7;"));
  host.run([this] {
    launch_and_wait(host, 0, 1, 0);
    EXPECT_EQ(host.read(hal::unit::kStatus.at(0)) & hal::unit::kFault, hal::unit::kFault);
    reset.write(true);
    sc_core::wait(ns(1));
    reset.write(false);
    sc_core::wait(ns(1));
    host.write(hal::gpu::kKernel.at(0), 1);
    launch_and_wait(host, 0, 1, 0);
    EXPECT_EQ(host.read(hal::gpu::kCompleted.at(0)), 1U);
  });
  sc_core::sc_start();
  EXPECT_FALSE(sm.fault());
  EXPECT_EQ(word(31), 7U);
}

TEST_F(SmAlone, ALaunchThatNamesNoKernelIsAFault) {
  host.run([this] { launch_and_wait(host, 0, 1, 0); });
  sc_core::sc_start();
  EXPECT_EQ(sm.fault().value_or(Diagnosis{}).text, "there is no kernel 0; 0 have been added");
}

TEST(SmConfigs, ThatMakeNoSenseAreRefused) {
  EXPECT_THAT(refusal<Sm>([](SmConfig& config) { config.l1_size = 1_KiB; }), testing::HasSubstr("l1_size"));
  EXPECT_THAT(refusal<Sm>([](SmConfig& config) { config.float_lanes = 0; }), testing::HasSubstr("lanes"));
}

TEST(GpuInAnSoc, RunsKernelsFromItsRegistersOnDeviceAndHostMemory) {
  Host host;
  GpuChip chip("gpu", {.sm_count = 3});
  host.socket.bind(chip.registers);
  chip.irq(host.unit_irq);
  chip.add_kernel(kernel_with("ld.global.u32 w, [own]; add.u32 w, w, v; st.global.u32 [own], w;"));
  constexpr std::size_t kWords = std::size_t{200} * 32;
  std::vector<std::uint32_t> expected(kWords, 5);
  host.run([&] {
    for (const Address data : {hal::map::kHbm, hal::map::kHostMemory}) {
      host.poke(data, std::vector<std::uint32_t>(kWords, 5));
      launch_and_wait(host, hal::map::kControl, 200, data);
      std::iota(expected.begin(), expected.end(), 5U);
      EXPECT_EQ(host.peek<std::uint32_t>(data, kWords), expected);
    }
    EXPECT_EQ(host.read(hal::gpu::kCompleted.at(hal::map::kControl)), 2U);
  });
  sc_core::sc_start();
}

}  // namespace
}  // namespace systole
