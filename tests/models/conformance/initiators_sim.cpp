#include <bit>
#include <systole/dma/dma_engine.hpp>
#include <systole/hal/kernels/vector_programs.hpp>
#include <systole/hal/vpu_driver.hpp>
#include <systole/host/matmul/matmul_planner.hpp>
#include <systole/host/shipped.hpp>
#include <systole/link/link.hpp>
#include <systole/mxu/mxu.hpp>
#include <systole/sm/sm.hpp>
#include <systole/tpu/tpu_chip.hpp>
#include <systole/vpu/vpu.hpp>

#include "models/bench.hpp"
#include "models/scalar/assembler.hpp"
#include "models/scalar/test_image.hpp"

namespace systole {
namespace {

using namespace bench;
using conformance::Finding;
using conformance::Rule;
using conformance::TestMemory;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Address kA = 0x1000;
constexpr Address kB = 0x2000;
constexpr Address kResult = 0x4000;
constexpr Bytes kSize = 32_KiB;
constexpr unsigned kLatency = 40;

enum class Kind : std::uint8_t { kWaiting, kAnnotating, kNonBlocking, kFailingReads, kFailingWrites };

void PrintTo(Kind kind, std::ostream* out) {
  constexpr std::array kNames{"Waiting", "Annotating", "NonBlocking", "FailingReads", "FailingWrites"};
  *out << kNames.at(static_cast<std::size_t>(kind));
}

std::unique_ptr<TestMemory> memory_of(Kind kind) {
  switch (kind) {
    case Kind::kWaiting:
      return std::make_unique<conformance::WaitingMemory>("memory", kSize, ns(kLatency));
    case Kind::kAnnotating:
      return std::make_unique<conformance::AnnotatingMemory>("memory", kSize, ns(kLatency));
    case Kind::kNonBlocking:
      return std::make_unique<conformance::NonBlockingMemory>("memory", kSize, ns(kLatency));
    default:
      return std::make_unique<conformance::FailingMemory>(
          "memory", kSize, AddressRange{(kind == Kind::kFailingReads ? kA : kResult) + 5, 1_B});
  }
}

/// Its VMEM holds only tiles of the product.
TensorCoreConfig small_core() { return {.mxu = {.array = {.rows = 8, .cols = 8}}, .vmem = {.size = 8_KiB}}; }

/// A host, and a memory of random bytes. Each test reads from kA and writes to kResult.
class Initiator : public testing::TestWithParam<Kind> {
 protected:
  Initiator() { memory->bytes = before; }

  template <class Socket>
  void reach_memory(Socket& socket) {
    socket.bind(memory->socket);
  }

  template <class UnitType>
  void wire(UnitType& unit) {
    host.socket.bind(unit.registers);
    unit.irq(host.unit_irq);
    reach_memory(unit.memory);
  }

  void simulate(std::function<void()> script) {
    host.run(std::move(script));
    sc_core::sc_start();
    EXPECT_THAT(memory->findings(), IsEmpty());
  }

  static bool fails() { return GetParam() >= Kind::kFailingReads; }

  /// The result and nothing else is written, no sooner than a read and a write allow; or else a fault tells why not.
  template <class T>
  void expect(const Unit& unit, const std::vector<T>& result, const char* read = "read of",
              const char* write = "write of") {
    const std::string fault = unit.fault().value_or(Diagnosis{}).text;
    if (fails()) {
      EXPECT_THAT(fault, HasSubstr(GetParam() == Kind::kFailingReads ? read : write));
      return;
    }
    EXPECT_EQ(fault, "");
    Data after = before;
    std::memcpy(&after[kResult], result.data(), result.size() * sizeof(T));
    EXPECT_EQ(memory->bytes, after);
    EXPECT_GE(unit.last_active().count(), 2 * kLatency);
  }

  template <class T>
  T element(Address base, std::size_t index) const {
    T value;
    std::memcpy(&value, &before[base + index * sizeof(T)], sizeof(T));
    return value;
  }

  static hal::MxuCommand product(Address base) {
    return {kM, kN, kK, {base + kA, kK}, {base + kB, kN}, {base + kResult, 4 * kN}, {}, DataType::kI8, DataType::kI32};
  }

  std::vector<std::int32_t> sums() const {
    std::vector<std::int32_t> all(kM * kN);
    for (std::size_t i = 0; i < all.size(); ++i) {
      for (std::size_t k = 0; k < kK; ++k) {
        all[i] += element<std::int8_t>(kA, i / kN * kK + k) * element<std::int8_t>(kB, k * kN + i % kN);
      }
    }
    return all;
  }

  /// The core's control registers are at the host's address 0. The host sleeps on its interrupt.
  void run_matmul(ScalarCore& core) {
    core.load_firmware(shipped_kernel("matmul"));
    std::uint64_t status = 0;
    simulate([&] {
      const hal::MatmulArguments arguments = plan_matmul({.core = small_core()}, product(hal::map::kHbm)).at(0);
      const auto words = std::bit_cast<std::array<std::uint64_t, sizeof arguments / 8>>(arguments);
      for (std::size_t i = 0; i < words.size(); ++i) {
        host.write(hal::control::kArguments.at(0, i), words[i]);
      }
      host.write(hal::control::kStart.at(0), 1);
      hal::DmaDriver<Host::Bus>({&host}, 0).drain();
      status = host.read(hal::unit::kStatus.at(0));
    });
    EXPECT_EQ((status & hal::unit::kFault) != 0, fails());
    expect(core, sums());
  }

  static constexpr std::uint64_t kM = 37;
  static constexpr std::uint64_t kN = 21;
  static constexpr std::uint64_t kK = 45;

  Data before = pattern(kSize.count());
  std::unique_ptr<TestMemory> memory = memory_of(GetParam());
  Host host;
};

TEST_P(Initiator, TheDmaEngineCopiesOrFaults) {
  DmaEngine dma("dma", {.port = {.burst = 64_B, .outstanding = 5}});
  wire(dma);
  simulate([&] {
    hal::DmaDriver<Host::Bus> driver({&host}, 0);
    driver.submit({kA, kResult, 3000});
    driver.drain();
  });
  expect(dma, Data(&before[kA], &before[kA + 3000]));
}

TEST_P(Initiator, TheMxuMultipliesOrFaults) {
  Mxu mxu("mxu", {.array = {.rows = 8, .cols = 8}});
  wire(mxu);
  simulate([&] {
    hal::MxuDriver<Host::Bus> driver({&host}, 0);
    driver.submit(product(0));
    driver.drain();
  });
  expect(mxu, sums());
}

TEST_P(Initiator, TheVpuAddsOrFaults) {
  constexpr auto& kCode = hal::vpu::programs::kAddIntegers;
  std::memcpy(before.data(), kCode.data(), kCode.size() * sizeof(*kCode.data()));
  memory->bytes = before;
  Vpu vpu("vpu", {});
  wire(vpu);
  simulate([&] {
    const auto tile = [](Address address) { return hal::VpuOperand::dense(address, 50, DataType::kI32); };
    hal::VpuDriver<Host::Bus> driver({&host}, 0);
    driver.load(0, 0, kCode.size());
    driver.submit({0, 20, {tile(kA), tile(kB), tile(kResult)}});
    driver.drain();
  });
  std::vector<std::uint32_t> added(std::size_t{20} * 50);
  for (std::size_t i = 0; i < added.size(); ++i) {
    added[i] = element<std::uint32_t>(kA, i) + element<std::uint32_t>(kB, i);
  }
  expect(vpu, added);
}

TEST_P(Initiator, TheScalarCoreLoadsAndStoresOrFaults) {
  using namespace assembler;
  ScalarCore core("core", {});
  wire(core);
  core.load_firmware(TestImage({lui(kA0, kA >> 12U), load(kDouble, kA1, kA0), addi(kA1, kA1, 7),
                                lui(kA0, kResult >> 12U), store(kDouble, kA1, kA0), kWfi})
                         .load());
  simulate([&] { host.write(hal::control::kStart.at(0), 1); });
  expect(core, std::vector{element<std::uint64_t>(kA, 0) + 7}, "load from 0x1000", "store to 0x4000");
}

TEST_P(Initiator, TheSmLoadsAndStoresOrFaults) {
  Sm sm("sm", {.clock = 1_GHz});
  wire(sm);
  sm.add_kernel(ptx::load_kernel(R"(.version 8.0 .target sm_90 .address_size 64 .entry k() {
    .reg .b32 t; .reg .b64 at, v; mov.u32 t, %tid.x; mul.wide.u32 at, t, 8;
    ld.global.u64 v, [at+0x1000]; add.u64 v, v, 7; st.global.u64 [at+0x4000], v; })",
                                 {.file = "k.ptx"}));
  std::vector<std::uint64_t> added(100);
  simulate([&] {
    host.write(hal::gpu::kBlock.at(0), added.size());
    host.write(hal::gpu::kSubmit.at(0), 1);
    hal::DmaDriver<Host::Bus>({&host}, 0).drain();
  });
  for (std::size_t i = 0; i < added.size(); ++i) {
    added[i] = element<std::uint64_t>(kA, i) + 7;
  }
  expect(sm, added);
}

TEST_P(Initiator, ALinkCarriesDataDelaysAndErrors) {
  constexpr Address kWindow = 0x10'0000;
  DmaEngine dma("dma", {});
  Router router("router", {.inputs = {0}, .outputs = {{kWindow, kSize}}, .latency = 3_cycles});
  Link link("link", {.latency = 5_cycles});
  host.socket.bind(dma.registers);
  dma.irq(host.unit_irq);
  dma.memory.bind(router.input(0));
  router.output(0).bind(link.near);
  reach_memory(link.far);
  simulate([&] {
    hal::DmaDriver<Host::Bus> driver({&host}, 0);
    driver.submit({kWindow + kA, kWindow + kResult, 3000});
    driver.drain();
  });
  expect(dma, Data(&before[kA], &before[kA + 3000]));
}

TEST_P(Initiator, ARoutersOutputCarriesDataDelaysAndErrors) {
  Router router("router", {.inputs = {0}, .outputs = {{0x10'0000, kSize}}, .latency = 3_cycles});
  host.socket.bind(router.input(0));
  reach_memory(router.output(0));
  simulate([&] {
    Request read = read_of(0x10'0000 + kA, 8);
    EXPECT_EQ(host.send(read) == tlm::TLM_OK_RESPONSE, GetParam() != Kind::kFailingReads);
    sc_core::wait(host.delay);
    EXPECT_EQ(host.send(write_of(0x10'0000 + kResult, read.data)) == tlm::TLM_OK_RESPONSE,
              GetParam() != Kind::kFailingWrites);
    sc_core::wait(host.delay);
  });
  if (!fails()) {
    EXPECT_TRUE(std::equal(&before[kA], &before[kA + 8], &memory->bytes[kResult]));
    EXPECT_GE(sc_core::sc_time_stamp(), ns(2 * (kLatency + 3)));
  }
}

TEST_P(Initiator, ATensorCoreRunsTheShippedMatmulOrInterruptsWithAFault) {
  TensorCore core("core", small_core());
  wire(core);
  run_matmul(core.scalar());
}

TEST_P(Initiator, AChipOnExternalMemoryRunsTheShippedMatmulOrInterruptsWithAFault) {
  TpuChip chip("chip", {.core = small_core(), .external_memory = true});
  wire(chip);
  run_matmul(dynamic_cast<ScalarCore&>(*sc_core::sc_find_object("chip.core0.scalar")));
}

INSTANTIATE_TEST_SUITE_P(Memories, Initiator,
                         testing::Values(Kind::kWaiting, Kind::kAnnotating, Kind::kNonBlocking, Kind::kFailingReads,
                                         Kind::kFailingWrites),
                         testing::PrintToStringParamName());

TEST(TestMemory, NotesWhatAnInitiatorDoesWrong) {
  conformance::AnnotatingMemory blocking("blocking", kSize, ns(1));
  DmaEngine direct("direct", {.port = {.direct = {{0, kSize}}}});
  Host driver;
  driver.socket.bind(direct.registers);
  direct.memory.bind(blocking.socket);
  driver.run([&] { hal::DmaDriver<Host::Bus>({&driver}, 0).submit({kA, kResult, 8}); });

  conformance::NonBlockingMemory non_blocking("non_blocking", kSize, ns(1));
  Host careless;
  careless.socket.bind(non_blocking.socket);
  careless.run([&] {
    Request request = read_of(0, 4);
    careless.send(request);
    careless.send(request.stream(0));
    for (tlm::tlm_phase phase : {tlm::BEGIN_REQ, tlm::END_RESP}) {
      careless.socket->nb_transport_fw(request, phase, careless.delay);
    }
  });
  sc_core::sc_start();
  const auto rule = [](Rule which) { return Field(&Finding::rule, which); };
  EXPECT_THAT(blocking.findings(), ElementsAre(rule(Rule::kExtensions), rule(Rule::kDelay)));
  EXPECT_THAT(non_blocking.findings(), ElementsAre(rule(Rule::kPayload), rule(Rule::kStreamingWidth),
                                                   rule(Rule::kMemoryManager), rule(Rule::kPhases)));
}

}  // namespace
}  // namespace systole
