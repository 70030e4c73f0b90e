#include <benchmark/benchmark.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <systole/bus/router.hpp>
#include <systole/hal/vpu_driver.hpp>
#include <systole/sram/sram.hpp>
#include <systole/vpu/packer.hpp>
#include <systole/vpu/vpu.hpp>

#include "models/vpu/programs.hpp"

// SystemC's library asks for this, though Google Benchmark's main() is the one that runs.
[[gnu::weak]] int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

namespace systole {
namespace {

using hal::DataType;
using hal::VpuOperand;
using namespace hal::vpu::programs;

constexpr std::uint32_t kSide = 512;
constexpr std::uint32_t kHead = 128;
constexpr std::size_t kTileScores = std::size_t{kSide} * kSide;
constexpr std::size_t kTileOutputs = std::size_t{kSide} * kHead;
constexpr Address kRegisters = 0x1000'0000;
constexpr float kScoreScale = 0.125F;

std::vector<float> random_scores() {
  std::mt19937 random(1);
  std::vector<float> scores(kTileScores);
  std::ranges::generate(scores, [&] { return std::normal_distribution<float>(0, 8)(random); });
  return scores;
}

/// A VPU and its VMEM, driven from outside the simulation.
struct Machine : sc_core::sc_module {
  struct Bus {
    std::uint64_t read(Address address) const { return machine->access(Direction::kRead, address, 0); }
    void write(Address address, std::uint64_t value) const { machine->access(Direction::kWrite, address, value); }
    static void sleep(hal::Interrupt /*which*/) { sc_core::sc_start(); }
    Machine* machine;
  };

  Machine(const sc_core::sc_module_name& name, bool values)
      : sc_module(name), vpu("vpu", {.port = {.direct = {{0, Bytes::max()}}}, .values = values}, clock) {
    host.bind(router.input(0));
    vpu.memory.bind(router.input(1));
    router.output(0).bind(vmem.socket);
    router.output(1).bind(vpu.registers);
  }

  std::uint64_t access(Direction direction, Address address, std::uint64_t value) {
    prepare(payload, direction, address, reinterpret_cast<std::byte*>(&value), 8_B);
    sc_core::sc_time delay;
    host->b_transport(payload, delay);
    return value;
  }

  template <class Words>
  void put(Address address, Words words) {
    prepare(payload, Direction::kWrite, address, reinterpret_cast<std::byte*>(&words[0]), Bytes{4 * words.size()});
    host->transport_dbg(payload);
  }

  SharedClock clock = std::make_shared<CycleClock>("clock", 1_GHz);
  InitiatorSocket host{"host"};
  Sram vmem{"vmem", {.read_width = 12_KiB, .write_width = 4_KiB, .latency = 2_cycles}, clock};
  Vpu vpu;
  Router router{"router", {.inputs = {0, 0}, .outputs = {{0, 16_MiB}, {kRegisters, 4_KiB}}}, clock};
  tlm::tlm_generic_payload payload;
};

Machine& machine(bool values) {
  // SystemC elaborates once, so both are built together.
  static Machine with("with_values", true);
  static Machine without("timing_only", false);
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
  return values ? with : without;
}

template <Masking kMasking>
void vpu_flash_step(benchmark::State& state) {
  Machine& its = machine(state.range(0) != 0);
  hal::VpuDriver<Machine::Bus> vpu({&its}, kRegisters);
  const auto& program = kFlashStep<kMasking>;
  its.put(0, std::vector(program.data(), program.data() + program.size()));
  vpu.load(0, Address{0}, program.size());
  const auto tile = [](Address mebibytes, std::uint32_t cols, DataType type = DataType::kF32) {
    return VpuOperand::dense(mebibytes << 20U, cols, type);
  };
  const hal::VpuCommand step{0,
                             kSide,
                             {tile(1, kSide), tile(2, kSide, DataType::kBf16), tile(3, 1), tile(4, 1), tile(5, kHead)},
                             {kScoreScale, 0, kSide}};
  its.put(step.operands[kScores].address, random_scores());
  its.put(step.operands[kOutput].address, std::vector<float>(kTileOutputs, 1));
  const Cycles start = its.clock->now();
  for ([[maybe_unused]] auto _ : state) {
    vpu.submit(step);
    vpu.drain();
  }
  if (its.vpu.fault()) {
    state.SkipWithError(its.vpu.fault()->text.c_str());
  }
  state.SetItemsProcessed(state.iterations() * std::int64_t{kTileScores});
  state.counters["cycles"] = {(its.clock->now() - start).real(), benchmark::Counter::kAvgIterations};
}
BENCHMARK(vpu_flash_step<Masking::kNone>)->ArgName("values")->Arg(1)->Arg(0);
BENCHMARK(vpu_flash_step<Masking::kCausal>)->ArgName("values")->Arg(1);

/// The peer: the unmasked step as plain C++.
void plain_flash_step(benchmark::State& state) {
  const std::vector<float> scores = random_scores();
  std::vector<std::uint16_t> weights(kTileScores);
  std::vector<float> tops(kSide);
  std::vector<float> totals(kSide);
  std::vector<float> output(kTileOutputs, 1);
  for ([[maybe_unused]] auto _ : state) {
    for (std::size_t row = 0; row < kSide; ++row) {
      const std::span its(&scores[row * kSide], kSide);
      const float top = std::max(tops[row], std::ranges::max(its) * kScoreScale);
      const float decay = std::exp(std::exchange(tops[row], top) - top);
      float total = totals[row] * decay;
      for (std::size_t col = 0; col < kSide; ++col) {
        const float weight = std::exp(its[col] * kScoreScale - top);
        const auto bits = std::bit_cast<std::uint32_t>(weight);
        weights[row * kSide + col] = static_cast<std::uint16_t>((bits + 0x7fff + (bits >> 16U & 1U)) >> 16U);
        total += weight;
      }
      totals[row] = total;
      std::ranges::for_each(std::span(&output[row * kHead], kHead), [&](float& value) { value *= decay; });
    }
    benchmark::DoNotOptimize(weights.data());
    benchmark::DoNotOptimize(totals.data());
    benchmark::DoNotOptimize(output.data());
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * std::int64_t{kTileScores});
}
BENCHMARK(plain_flash_step);

/// What the first command of each width costs.
void vpu_pack_flash_step(benchmark::State& state) {
  const auto& program = kFlashStep<Masking::kCausal>;
  const VpuConfig config;
  const vpu::Packer packer(std::get<vpu::Code>(vpu::check_code(program.words, config.lanes)), config);
  vpu::Trips trips{};
  trips[kScores] = static_cast<std::uint64_t>(state.range(0)) / config.lanes;
  trips[kOutput] = kHead / config.lanes;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(packer.pack(kSide / config.sublanes, trips));
  }
}
BENCHMARK(vpu_pack_flash_step)->ArgName("cols")->Arg(512)->Arg(16384);

}  // namespace
}  // namespace systole
