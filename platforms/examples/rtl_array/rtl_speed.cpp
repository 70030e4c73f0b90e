// Prints the PE-cycles in a second of CPU time of `pe` fidelity, then of the Verilated array, on the same folds.
#include <ctime>
#include <iostream>
#include <random>
#include <vector>

#include "rtl_array.hpp"

using namespace systole;

constexpr std::size_t kRows = RtlArray::kRows;
constexpr std::size_t kCols = RtlArray::kCols;

/// Sends folds through back to back, a clock at a time as an Mxu would.
double pe_cycles_per_second(Array& array, const Fold& fold) {
  constexpr Cycles kRun{10'000};
  double best = 0;
  Cycles now;
  for (int repeat = 0; repeat < 5; ++repeat) {
    const std::clock_t start = std::clock();
    for (const Cycles end = now + kRun; now < end; now += 1_cycles) {
      array.run_to(now);
      array.retire();
      if (array.accepts(fold)) {
        array.start(fold);
      }
    }
    best = std::max(best, kRun.real() * kRows * kCols * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start));
  }
  return best;
}

extern "C" int sc_main(int /*argc*/, char** /*argv*/) {
  std::vector<std::uint16_t> a(kRows * kRows);
  std::vector<std::uint16_t> b(kRows * kCols);
  std::vector<float> sums(kRows * kCols);
  std::mt19937 random(1);
  for (auto* operand : {&a, &b}) {
    std::ranges::generate(*operand, [&] { return (random() & 0x81ffU) + 0x3e80; });
  }
  const Fold fold{.m = kRows,
                  .n = kCols,
                  .k = kRows,
                  .a = std::as_bytes(std::span(a)),
                  .b = std::as_bytes(std::span(b)),
                  .sums = std::as_writable_bytes(std::span(sums))};
  RtlArray rtl;
  std::cout << pe_cycles_per_second(*make_array(RtlArray::kConfig), fold) << '\n'
            << pe_cycles_per_second(rtl, fold) << '\n';
  return 0;
}
