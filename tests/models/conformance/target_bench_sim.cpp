#include <deque>
#include <systole/array/bare_array.hpp>
#include <systole/bus/width_adapter.hpp>
#include <systole/conformance/target_bench.hpp>
#include <systole/dma/dma_engine.hpp>
#include <systole/dram/dram.hpp>
#include <systole/link/link.hpp>
#include <systole/sm/sm.hpp>
#include <systole/tpu/tpu_chip.hpp>
#include <systole/vpu/vpu.hpp>

#include "flawed_target.hpp"
#include "models/scalar/assembler.hpp"
#include "models/scalar/test_image.hpp"

namespace systole {
namespace {

using namespace bench;
using conformance::all_from;
using conformance::Finding;
using conformance::Rule;
using conformance::TargetBench;
using conformance::TargetConfig;
using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(TargetBench, EachFlawIsFoundUnderItsOwnRuleAndASoundTargetPasses) {
  struct Case {
    Flaw flaw;
    Rule rule;
    const char* text;
  };
  const std::vector<Case> cases{
      {Flaw::kLosesTopBit, Rule::kStorage, "but should be"},
      {Flaw::kWritesRom, Rule::kReadOnly, "answered TLM_OK_RESPONSE, not TLM_COMMAND_ERROR_RESPONSE"},
      {Flaw::kIgnoresEnables, Rule::kByteEnables, ""},
      {Flaw::kReadsDisabledBytes, Rule::kByteEnables, "which is disabled"},
      {Flaw::kRefusesEnablesAfterWriting, Rule::kByteEnables, "but should be"},
      {Flaw::kIgnoresStreaming, Rule::kStreamingWidth, "but should be"},
      {Flaw::kRangeChecksWholeStream, Rule::kStreamingWidth, "answered TLM_ADDRESS_ERROR_RESPONSE"},
      {Flaw::kWrongErrorForAddress, Rule::kBadAddress, "answered TLM_GENERIC_ERROR_RESPONSE"},
      {Flaw::kDecodes32Bits, Rule::kBadAddress, "at 0x100000040: answered TLM_OK_RESPONSE"},
      {Flaw::kRangeCheckOverflows, Rule::kBadAddress, "at 0xffffffffffffffff: answered TLM_OK_RESPONSE"},
      {Flaw::kWritesThePartThatFits, Rule::kBadAddress, "the byte at 0xff is"},
      {Flaw::kTakesIgnoreForWrite, Rule::kIgnoreCommand, "but should be"},
      {Flaw::kRefusesExtensions, Rule::kExtensions, "answered TLM_GENERIC_ERROR_RESPONSE"},
      {Flaw::kDropsExtensions, Rule::kExtensions, "removed an extension"},
      {Flaw::kChangesLength, Rule::kPayload, "changed the data pointer or length"},
      {Flaw::kOverwritesDelay, Rule::kDelay, "add to the delay"},
      {Flaw::kDebugWaits, Rule::kDebug, "waited in transport_dbg"},
      {Flaw::kDebugThrows, Rule::kDebug, "no debug here"},
      {Flaw::kDebugReadClears, Rule::kDebug, "is 0x00, but should be"},
      {Flaw::kDebugOnlyWhileRunning, Rule::kDebug, "returned 0 before the simulation started"},
      {Flaw::kDebugCountsPastTheEnd, Rule::kDebug, "returned 2, where at most 1 bytes exist"},
      {Flaw::kForgetsEarlyDebugWrites, Rule::kDebug, "but should be"},
      {Flaw::kDmiEndExclusive, Rule::kDmi, "0x40 to 0x100, granted for 0x40, holds unmapped addresses"},
      {Flaw::kDmiPointsElsewhere, Rule::kDmi, "but should be"},
      {Flaw::kDmiWritesRom, Rule::kDmi, "allows writes to read-only addresses"},
      {Flaw::kNeverInvalidates, Rule::kDmiInvalidation, "0x40 to 0xff was not invalidated"},
      {Flaw::kKeepsOneRequest, Rule::kReentry, "answered TLM_INCOMPLETE_RESPONSE"},
      {Flaw::kLeaksReference, Rule::kMemoryManager, "never released"},
      {Flaw::kReleasesTooOften, Rule::kMemoryManager, "had not acquired"},
      {Flaw::kLeavesExtension, Rule::kMemoryManager, "came with no memory manager"},
      {Flaw::kOverlapsResponses, Rule::kPhases, "BEGIN_RESP before the previous response's END_RESP"},
      {Flaw::kEndsRequestTwice, Rule::kPhases, "sent END_REQ out of turn"},
      {Flaw::kAcceptsYetChangesPhase, Rule::kPhases, "TLM_ACCEPTED, yet changed the phase"},
      {Flaw::kNeverResponds, Rule::kFinishes, "in the phases check"},
  };
  std::deque<FlawedTarget> targets;
  std::deque<TargetBench> benches;
  for (std::size_t i = 0; i <= cases.size(); ++i) {
    FlawedTarget& target = targets.emplace_back(unique("target"), i < cases.size() ? cases[i].flaw : Flaw::kNone);
    benches.emplace_back(unique("bench"), target.config()).socket.bind(target.socket);
  }
  EXPECT_THAT(benches.back().findings(), ElementsAre(Field(&Finding::rule, Rule::kFinishes)));
  sc_core::sc_start();
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const conformance::Findings findings = benches[i].findings();
    ASSERT_THAT(findings, testing::Not(IsEmpty())) << "case " << i;
    EXPECT_THAT(findings[0],
                AllOf(Field(&Finding::rule, cases[i].rule), Field(&Finding::text, HasSubstr(cases[i].text))))
        << "case " << i;
  }
  EXPECT_THAT(benches.back().findings(), IsEmpty());
}

TEST(TargetBench, AConfigThatMakesNoSenseIsRefused) {
  const auto with = [](const TargetConfig& given) {
    return refusal<TargetBench>([&](auto& config) { config = given; });
  };
  EXPECT_THAT(with({}), HasSubstr("at least one storage or read_only range"));
  EXPECT_THAT(with({.storage = {{0, 16_B}}, .unmapped = {all_from(15)}}), HasSubstr("two ranges overlap at 0xf"));
  EXPECT_THAT(with({.storage = {{8, Bytes::max()}}}), HasSubstr("runs past the end of the address space"));
  EXPECT_THAT(with({.storage = {{2, 16_B}}, .granule = 4_B}), HasSubstr("whole granules of 4 bytes"));
  EXPECT_THAT(with({.storage = {{0, 16_B}}, .granule = 0_B}), HasSubstr("granule must be above 0"));
}

/// Every target that a test attaches must pass.
class Conformance : public testing::Test {
 protected:
  template <class Socket>
  void attach(Socket& socket, TargetConfig config) {
    config.seed = benches_.size() + 1;
    benches_.emplace_back(unique("bench"), std::move(config)).socket.bind(socket);
  }

  /// For a unit whose own traffic is of no interest.
  template <class Socket>
  void terminate(Socket& socket) {
    socket.bind(memories_.emplace_back().socket);
  }

  void expect_all_to_pass() {
    sc_core::sc_start();
    for (const TargetBench& bench : benches_) {
      EXPECT_THAT(bench.findings(), IsEmpty()) << bench.name();
    }
  }

 private:
  std::deque<TargetBench> benches_;
  std::deque<ForeignMemory> memories_;
};

AddressRange range_of(const hal::Register& which, Address base = 0) { return {which.at(base), 8_B * which.count}; }

TargetConfig memory_of(Bytes size) { return {.storage = {{0, size}}, .unmapped = {all_from(size.count())}}; }

template <class Descriptor>
TargetConfig queue_registers() {
  return {.storage = {range_of(hal::unit::kIrqEnable),
                      range_of(hal::queue::kSite),
                      range_of(hal::queue::kWait),
                      range_of(hal::queue::kSignal),
                      {hal::queue::kDescriptor, Bytes{sizeof(Descriptor)}}},
          .read_only = {range_of(hal::unit::kStatus), {hal::queue::kDepth.offset, 24_B}},
          .unmapped = {{hal::queue::kDescriptor + sizeof(Descriptor), 8_B}, all_from(hal::map::kUnitSpan)}};
}

TEST_F(Conformance, TheRegistersOfEveryUnitPass) {
  Mxu mxu("mxu", {});
  DmaEngine dma("dma", {});
  Vpu vpu("vpu", {});
  ScalarCore scalar("scalar", {});
  SemaphoreBlock semaphores("semaphores", {});
  Sm sm("sm", {});
  attach(sm.registers, {.storage = {range_of(hal::gpu::kGrid), range_of(hal::gpu::kParameters)},
                        .read_only = {range_of(hal::unit::kStatus), range_of(hal::gpu::kCompleted)},
                        .unmapped = {{0x400, 1_KiB}, all_from(hal::gpu::kSpan)}});
  attach(mxu.registers, queue_registers<hal::MxuCommand>());
  attach(dma.registers, queue_registers<hal::DmaCommand>());
  attach(vpu.registers, queue_registers<hal::VpuCommand>());
  attach(scalar.registers, {.storage = {range_of(hal::unit::kIrqEnable), range_of(hal::control::kArguments)},
                            .read_only = {range_of(hal::unit::kStatus), {hal::control::kCoreIndex.offset, 48_B}},
                            .unmapped = {{0x400, 1_KiB}, all_from(hal::map::kUnitSpan)}});
  // The low two bytes of `watch` name a semaphore, and so do not take every value.
  const Address values = hal::semaphores::kValue.offset;
  attach(semaphores.registers, {.storage = {{hal::semaphores::kWatch.offset + 2, 6_B}},
                                .read_only = {range_of(hal::semaphores::kCount), {values, 8_B * semaphores.count()}},
                                .unmapped = {all_from(values + (8_B * semaphores.count()).count())}});
  for (ActiveUnit* unit : std::initializer_list<ActiveUnit*>{&mxu, &dma, &vpu, &scalar, &sm}) {
    terminate(unit->memory);
  }
  expect_all_to_pass();
}

TEST_F(Conformance, TheScalarCoresDataMemoryPassesOnceFirmwareHasStarted) {
  Rig<ScalarCore> rig;
  rig.unit.load_firmware(assembler::TestImage({assembler::kWfi}).load());
  rig.host.run([&] { rig.host.write(hal::control::kStart.at(kUnit), 1); });
  TargetConfig config = memory_of(ScalarConfig{}.data_memory);
  config.ready = 10_ns;
  attach(rig.unit.data_memory, config);
  expect_all_to_pass();
}

TEST_F(Conformance, SramAndDramPassWithAndWithoutDmi) {
  std::deque<Sram> srams;
  std::deque<Dram> drams;
  for (const bool dmi : {false, true}) {
    const SramConfig narrow{.size = 5_MiB + 3_B, .read_width = 8_B, .write_width = 4_B, .latency = 3_cycles};
    for (Memory* memory : std::initializer_list<Memory*>{&srams.emplace_back(unique("sram"), narrow),
                                                         &drams.emplace_back(unique("dram"), Dram::Config{940_MHz})}) {
      TargetConfig config = memory_of(memory->size());
      memory->allow_dmi(dmi);
      if (dmi) {
        config.revoke_dmi = [memory] { memory->allow_dmi(false); };
      }
      attach(memory->socket, config);
    }
  }
  expect_all_to_pass();
}

TEST_F(Conformance, ARouterPassesWithAnOffsetAndMemoriesLargerThanTheirWindows) {
  Router router("router", {.inputs = {0x1800}, .outputs = {{0x1000, 4_KiB}, {0x4000, 1_KiB}}, .latency = 2_cycles});
  Sram sram("sram", {.latency = 1_cycles});
  conformance::NonBlockingMemory foreign("foreign", 4_KiB, ns(20));
  router.output(0).bind(sram.socket);
  router.output(1).bind(foreign.socket);
  sram.allow_dmi(true);
  attach(router.input(0), {.storage = {{0, 2_KiB}, {0x2800, 1_KiB}},
                           .unmapped = {{0x800, 8_KiB}, all_from(0x2c00)},
                           .revoke_dmi = [&] { sram.allow_dmi(false); }});
  expect_all_to_pass();
  EXPECT_THAT(foreign.findings(), IsEmpty());
}

TEST_F(Conformance, TheLinkPasses) {
  Link link("link", {.latency = 50_cycles});
  conformance::WaitingMemory memory("memory", 4_KiB, ns(7));
  link.far.bind(memory.socket);
  attach(link.near, memory_of(4_KiB));
  expect_all_to_pass();
  EXPECT_THAT(memory.findings(), IsEmpty());
}

TEST_F(Conformance, WidthAdaptersPassEveryInterfaceThroughBothWays) {
  ToWidth<128> widen("widen");
  WidthAdapter<128, 64> halve("halve");
  FromWidth<64> narrow("narrow");
  Sram sram("sram", {.latency = 3_cycles});
  widen.output.bind(halve.input);
  halve.output.bind(narrow.input);
  narrow.output.bind(sram.socket);
  sram.allow_dmi(true);
  TargetConfig config = memory_of(sram.size());
  config.revoke_dmi = [&] { sram.allow_dmi(false); };
  attach(widen.input, config);
  expect_all_to_pass();
}

/// Adds what a socket shows of one of a chip's cores.
void add_core(TargetConfig& config, unsigned index, const TensorCoreConfig& core) {
  using namespace hal::map;
  const auto at = [index](Address address) { return core_address(index, address); };
  config.storage.push_back({at(kVmem), core.vmem.size});
  config.storage.push_back(range_of(hal::control::kArguments, at(kControl)));
  for (const Address unit : {mxu(0), dma(core.dma_count - 1)}) {
    config.storage.push_back(range_of(hal::queue::kWait, at(unit)));
    config.read_only.push_back(range_of(hal::queue::kDepth, at(unit)));
  }
  config.unmapped.push_back({at(mxu(core.mxu_count)), Bytes{kUnitSpan}});
  config.unmapped.push_back({at(kVmem) + core.vmem.size.count(), 1_GiB});
}

TEST_F(Conformance, ATensorCoreAChipAndABareArrayPass) {
  const TensorCoreConfig settings{.clock = 940_MHz, .vpu = VpuConfig{}, .bus_latency = 2_cycles};
  TensorCore core("core", settings);
  terminate(core.memory);
  TargetConfig of_core{.unmapped = {all_from(1ULL << 60U)}};
  add_core(of_core, 0, settings);
  attach(core.registers, of_core);

  const TpuConfig tpu{.cores = 2, .core = settings, .cmem = SramConfig{}, .with_host = true};
  TpuChip chip("chip", tpu);
  TargetConfig of_chip{.storage = {{hal::map::kHbm, tpu.hbm.size},
                                   {hal::map::kCmem, tpu.cmem->size},
                                   {hal::map::kHostMemory, Bytes{hal::map::kHostMemorySpan}}},
                       .unmapped = {{hal::map::kHbm + tpu.hbm.size.count(), 1_GiB},
                                    all_from(hal::map::kHostMemory + hal::map::kHostMemorySpan)}};
  add_core(of_chip, 0, settings);
  add_core(of_chip, 1, settings);
  attach(chip.registers, of_chip);

  BareArray array("array", {});
  attach(array.registers,
         {.storage = {{hal::map::kHbm, BareArrayConfig::kMemory}, range_of(hal::queue::kWait, hal::map::mxu(0))},
          .read_only = {range_of(hal::mxu::kRows, hal::map::mxu(0))},
          .unmapped = {{0, Bytes{hal::map::mxu(0)}}, all_from(hal::map::kHbm + BareArrayConfig::kMemory.count())}});
  expect_all_to_pass();
}

TEST_F(Conformance, TheMemoriesForTestingInitiatorsPassAndFindNoFaultWithTheBench) {
  conformance::WaitingMemory waiting("waiting", 1_KiB, ns(5));
  conformance::AnnotatingMemory annotating("annotating", 1_KiB, ns(5));
  conformance::NonBlockingMemory non_blocking("non_blocking", 1_KiB, ns(5));
  const std::array<conformance::TestMemory*, 3> memories{&waiting, &annotating, &non_blocking};
  for (conformance::TestMemory* memory : memories) {
    TargetConfig config = memory_of(1_KiB);
    config.granule = 4_B;
    attach(memory->socket, config);
  }
  expect_all_to_pass();
  for (const conformance::TestMemory* memory : memories) {
    EXPECT_THAT(memory->findings(), IsEmpty());
  }
}

}  // namespace
}  // namespace systole
