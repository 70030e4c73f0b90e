#include <benchmark/benchmark.h>

#include "models/dram/traffic.hpp"

namespace systole {
namespace {

using namespace dram_traffic;

void chunks(benchmark::State& state, Method method, const Stream& stream) {
  DramTiming dram({});
  StridedRange range = stream.chunk;
  Picoseconds now;
  while (state.KeepRunning()) {
    now = (dram.*method)(now, stream.direction, range);
    range.base = (range.base + stream.step) % (8_GiB).count();
  }
  benchmark::DoNotOptimize(now);
  state.SetBytesProcessed(static_cast<std::int64_t>(dram.counters().read_bytes.count()));
}

void dram_closed_form(benchmark::State& state, const Stream& stream) { chunks(state, &DramTiming::access, stream); }
void dram_walk(benchmark::State& state, const Stream& stream) { chunks(state, &DramTiming::walk, stream); }

void dram_single_bursts(benchmark::State& state, const Trace& trace) {
  while (state.KeepRunningBatch(static_cast<std::int64_t>(trace.requests))) {
    benchmark::DoNotOptimize(rate(reference_hbm2(), trace));
  }
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK_CAPTURE(dram_closed_form, contiguous_256_KiB, contiguous(Direction::kRead, 0));
BENCHMARK_CAPTURE(dram_walk, contiguous_256_KiB, contiguous(Direction::kRead, 0));
BENCHMARK_CAPTURE(dram_closed_form, contiguous_4_MiB, contiguous(Direction::kRead, 0, 4_MiB));
BENCHMARK_CAPTURE(dram_closed_form, contiguous_1_GiB, contiguous(Direction::kRead, 0, 1_GiB));
BENCHMARK_CAPTURE(dram_closed_form, 128_rows_of_2_KiB, tiles(Direction::kRead, 0, 2_KiB, 32768));
BENCHMARK_CAPTURE(dram_walk, 128_rows_of_2_KiB, tiles(Direction::kRead, 0, 2_KiB, 32768));
BENCHMARK_CAPTURE(dram_closed_form, 512_rows_of_512_B, tiles(Direction::kRead, 0, 512_B, 32768));
BENCHMARK_CAPTURE(dram_walk, 512_rows_of_512_B, tiles(Direction::kRead, 0, 512_B, 32768));
BENCHMARK_CAPTURE(dram_single_bursts, sequential_reads, Trace{64, 0, 100'000});
BENCHMARK_CAPTURE(dram_single_bursts, random_2r1w, Trace{0, 1, 100'000});

}  // namespace
}  // namespace systole
