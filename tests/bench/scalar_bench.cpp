#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>

#include "models/scalar/assembler.hpp"
#include "models/scalar/test_image.hpp"

namespace systole::assembler {
namespace {

constexpr std::uint64_t kRounds = 100'000;
constexpr std::uint64_t kLoopLength = 10;
constexpr std::uint64_t kMultiplier = 6364136223846793005;

/// Stirs a hash through a table of 256 words: arithmetic, a load, a store and a branch.
std::uint64_t stir(std::array<std::uint64_t, 256>& table, std::uint64_t hash) {
  for (std::uint64_t left = kRounds; left != 0; --left) {
    hash = hash * kMultiplier + left;
    std::uint64_t& entry = table[hash >> 56];
    hash ^= entry;
    entry = hash;
  }
  return hash;
}

/// The same loop, with the hash in a0, the count in a1, the multiplier in a2 and the table at a3.
std::vector<Word> stir_program() {
  return {op(0, 1, kA0, kA0, kA2),                                                     // mul
          add(kA0, kA0, kA1),       op_imm(5, kA4, kA0, 56),                           // srli
          op_imm(1, kA4, kA4, 3),                                                      // slli
          add(kA4, kA4, kA3),       load(kDouble, kA5, kA4), op(4, 0, kA0, kA0, kA5),  // xor
          store(kDouble, kA0, kA4), addi(kA1, kA1, -1),      bne(kA1, kZero, -36)};
}

void report(benchmark::State& state) {
  state.counters["instructions"] = {static_cast<double>(kRounds * kLoopLength),
                                    benchmark::Counter::kIsIterationInvariantRate};
}

void run_on_hart(benchmark::State& state, Address start) {
  TestImage image(stir_program());
  image.header.e_entry = image.segments[0].address = start;
  image.segments[0].flags |= start == kCode ? 0 : PF_W;
  Hart::Config config = kTestHart;
  config.stack_limit = kData + 8192;
  Hart hart(config, image.load());
  hart.set_x(kSp, kData + 16384);
  hart.set_x(kA2, kMultiplier);
  hart.set_x(kA3, kData);
  const auto run_loop = [&] {
    hart.set_pc(start);
    hart.set_x(kA1, kRounds);
    return step(hart, kRounds * kLoopLength) == Hart::Stop::kTimeUp;
  };
  std::array<std::uint64_t, 256> table{};
  if (!run_loop() || hart.x(kA0) != stir(table, 0)) {
    state.SkipWithError("the hart and the host disagree");
    return;
  }
  while (state.KeepRunning()) {
    run_loop();
  }
  report(state);
}

void scalar_loop_hart(benchmark::State& state) { run_on_hart(state, kCode); }

void scalar_loop_hart_from_data_memory(benchmark::State& state) { run_on_hart(state, kData + 4096); }

/// The peer, counted in the RISC-V instructions that it stands for.
void scalar_loop_native(benchmark::State& state) {
  std::array<std::uint64_t, 256> table{};
  std::uint64_t hash = 0;
  while (state.KeepRunning()) {
    hash = stir(table, hash);
    benchmark::DoNotOptimize(hash);
  }
  report(state);
}

BENCHMARK(scalar_loop_hart);
BENCHMARK(scalar_loop_hart_from_data_memory);
BENCHMARK(scalar_loop_native);

}  // namespace
}  // namespace systole::assembler
