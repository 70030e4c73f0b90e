#include <benchmark/benchmark.h>
#include <cblas.h>

#include <algorithm>
#include <random>
#include <systole/mxu/array.hpp>
#include <systole/numerics/aligned_vector.hpp>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/passes.hpp>
#include <vector>

namespace systole {
namespace {

using enum Dataflow;
using enum DataType;

AlignedVector<std::byte> random_elements(DataType type, std::size_t count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> values(-100, 100);
  AlignedVector<std::byte> bytes(count * hal::size_of(type));
  for (std::size_t i = 0; i < count; ++i) {
    store_element(type, values(random), &bytes[i * hal::size_of(type)]);
  }
  return bytes;
}

void report(benchmark::State& state, const char* name, double each) {
  state.counters[name] = benchmark::Counter(each, benchmark::Counter::kIsIterationInvariantRate);
}

/// Sends the same fold through, back to back, and returns the cycles that took.
Cycles stream_folds(benchmark::State& state, const ArrayConfig& config, Fold fold, bool values) {
  const auto a = random_elements(fold.type, fold.m * fold.k);
  const auto b = random_elements(fold.type, fold.k * fold.n);
  AlignedVector<std::byte> sums(fold.m * fold.n * sizeof(float));
  if (values) {
    fold.a = a;
    fold.b = b;
    fold.sums = sums;
  }
  const auto array = make_array(config);
  const unsigned passes = passes_of(fold.type);
  Cycles now;
  for ([[maybe_unused]] auto _ : state) {
    while (!array->accepts(fold)) {
      now = array->next_change(&fold);
      array->run_to(now);
      array->retire();
    }
    array->start(fold);
    fold.pass = fold.pass + 1 == passes ? 0 : fold.pass + 1;
  }
  return now;
}

void tile_fold(benchmark::State& state, Dataflow dataflow, const Fold& fold) {
  stream_folds(state, {.dataflow = dataflow}, fold, true);
  report(state, "flop", static_cast<double>(2 * fold.m * fold.n * fold.k));
}
BENCHMARK_CAPTURE(tile_fold, ws_256, kWeightStationary, Fold{256, 128, 128});
BENCHMARK_CAPTURE(tile_fold, ws_512, kWeightStationary, Fold{512, 128, 128});
BENCHMARK_CAPTURE(tile_fold, ws_1024, kWeightStationary, Fold{1024, 128, 128});
BENCHMARK_CAPTURE(tile_fold, ws_512_transposed, kWeightStationary, Fold{512, 128, 128, kBf16, 0, 1, true});
BENCHMARK_CAPTURE(tile_fold, ws_512_i8, kWeightStationary, Fold{512, 128, 128, kI8});
BENCHMARK_CAPTURE(tile_fold, ws_512_f32_pass, kWeightStationary, Fold{512, 128, 128, kF32});
BENCHMARK_CAPTURE(tile_fold, is_512, kInputStationary, Fold{128, 512, 128});
BENCHMARK_CAPTURE(tile_fold, os_4096, kOutputStationary, Fold{128, 128, 4096});
BENCHMARK_CAPTURE(tile_fold, ws_1x1x1, kWeightStationary, Fold{1, 1, 1});
BENCHMARK_CAPTURE(tile_fold, ws_8x5x3, kWeightStationary, Fold{8, 5, 3});

void tile_fold_timing_only(benchmark::State& state) { stream_folds(state, {}, Fold{512, 128, 128}, false); }
BENCHMARK(tile_fold_timing_only);

/// The peer of tile_fold. OPENBLAS_CORETYPE picks its kernel.
void openblas_sgemm(benchmark::State& state) {
  const auto m = static_cast<int>(state.range(0));
  const auto side = static_cast<int>(state.range(1));
  const auto size = static_cast<std::size_t>(std::max(m, side)) * static_cast<std::size_t>(side);
  const AlignedVector<float> a(size, 0.5F);
  const AlignedVector<float> b(size, 0.25F);
  AlignedVector<float> c(size);
  openblas_set_num_threads(1);
  for ([[maybe_unused]] auto _ : state) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, side, side, 1, a.data(), side, b.data(), side, 1,
                c.data(), side);
  }
  report(state, "flop", 2.0 * m * side * side);
  state.SetLabel(openblas_get_corename());
}
BENCHMARK(openblas_sgemm)->Args({512, 128})->Args({4096, 4096});

void pe_array(benchmark::State& state, Dataflow dataflow) {
  const auto side = static_cast<unsigned>(state.range(0));
  const Cycles cycles = stream_folds(state, {side, side, dataflow, 2, 1, Fidelity::kPe}, Fold{side, side, side}, true);
  state.counters["pe_cycles"] = benchmark::Counter(cycles.real() * side * side, benchmark::Counter::kIsRate);
}
BENCHMARK_CAPTURE(pe_array, ws, kWeightStationary)->Arg(4)->Arg(32)->Arg(128);
BENCHMARK_CAPTURE(pe_array, os, kOutputStationary)->Arg(32)->Arg(128);

/// The peer of pe_array: the shifts and multiply-adds alone, as the compiler vectorises them, with no control or edges.
void bare_pe_loop(benchmark::State& state) {
  const auto side = static_cast<std::size_t>(state.range(0));
  const std::size_t pes = side * side;
  const std::vector<float> weights(pes, 0.5F);
  std::vector<float> activations(pes + 1, 1);
  std::vector<float> sums(pes + side);
  std::vector<float> next_activations = activations;
  std::vector<float> next_sums = sums;
  for ([[maybe_unused]] auto _ : state) {
    for (std::size_t i = 0; i < pes; ++i) {
      const float activation = activations[i];
      next_sums[i + side] = sums[i] + activation * weights[i];
      next_activations[i + 1] = activation;
    }
    activations.swap(next_activations);
    sums.swap(next_sums);
    benchmark::DoNotOptimize(sums.data());
    benchmark::ClobberMemory();
  }
  report(state, "pe_cycles", static_cast<double>(pes));
}
BENCHMARK(bare_pe_loop)->Arg(32)->Arg(128);

}  // namespace
}  // namespace systole
