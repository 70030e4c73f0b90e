#pragma once

#include <Vsystolic_array.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <systole/common/errors.hpp>
#include <systole/mxu/fold_shape.hpp>
#include <type_traits>

/// systolic_array.sv behind the interface that an Mxu drives. The RTL says when a fold may enter and when it is done;
/// this class is the skewed buffers at its edges.
class RtlArray final : public systole::Array, public systole::PeView {
  using Registers = std::remove_reference_t<decltype(Vsystolic_array::sum)>;

 public:
  static constexpr unsigned kRows = std::extent_v<Registers, 0>;
  static constexpr unsigned kCols = std::extent_v<Registers, 1>;
  static constexpr systole::ArrayConfig kConfig{.rows = kRows, .cols = kCols, .fidelity = systole::Fidelity::kPe};

  RtlArray() {
    rtl_.reset = 1;
    pulse();
    rtl_.reset = 0;
  }

  void run_to(systole::Cycles now) override {
    for (; now_ < now; now_ += systole::Cycles{1}) {
      clock();
    }
  }

  bool accepts(const systole::Fold& /*fold*/) const override { return rtl_.ready != 0 && rtl_.start == 0; }

  void start(const systole::Fold& fold) override {
    systole::check_start(fold, kConfig, accepts(fold));
    systole::require(fold.type == systole::DataType::kBf16 && fold.rate == 1 && !fold.sums.empty(), "RtlArray",
                     "it takes bf16 values, at a rate of 1");
    rtl_.start = 1;
    rtl_.steps = static_cast<std::uint32_t>(fold.m);
    inside_.push_back({fold, 0});
  }

  bool retire() override {
    const bool any = finished_ > 0;
    finished_ -= any ? 1 : 0;
    return any;
  }

  systole::Cycles next_change(const systole::Fold* /*waiting*/) const override {
    return inside_.empty() ? systole::Cycles::max() : now_ + systole::Cycles{1};
  }

  const PeView* pe_view() const override { return this; }

  systole::PeRegisters pe(unsigned row, unsigned col) const override {
    const auto widen = [](std::uint32_t bf16) { return std::bit_cast<float>(bf16 << 16U); };
    return {widen(rtl_.weight[row][col]), widen(rtl_.activation[row][col]), std::bit_cast<float>(rtl_.sum[row][col]),
            widen(rtl_.shadow[row][col])};
  }

 private:
  struct Inside {
    systole::Fold fold;
    std::size_t age;
  };

  void pulse() {
    rtl_.clk = 0;
    rtl_.eval();
    rtl_.clk = 1;
    rtl_.eval();
  }

  // An index that would be negative wraps round, so one comparison bounds it.
  void clock() {
    std::ranges::fill(rtl_.top, 0);
    std::ranges::fill(rtl_.left, 0);
    for (const auto& [fold, age] : inside_) {
      for (std::size_t n = 0; n < fold.n; ++n) {
        if (const std::size_t k = age - n; k < fold.k) {
          std::memcpy(&rtl_.top[n], &fold.b[2 * (fold.b_transposed ? n * fold.k + k : k * fold.n + n)], 2);
        }
      }
      for (std::size_t k = 0; k < fold.k; ++k) {
        if (const std::size_t m = age - kRows - k; m < fold.m) {
          std::memcpy(&rtl_.left[k], &fold.a[2 * (m * fold.k + k)], 2);
        }
      }
    }
    pulse();
    rtl_.start = 0;
    for (auto& [fold, age] : inside_) {
      for (std::size_t n = 0; n < fold.n; ++n) {
        if (const std::size_t m = age - kRows - (kRows - 1) - n; m < fold.m) {
          reinterpret_cast<float*>(fold.sums.data())[m * fold.n + n] += std::bit_cast<float>(rtl_.sum[kRows - 1][n]);
        }
      }
      ++age;
    }
    if (rtl_.done != 0) {
      inside_.pop_front();
      ++finished_;
    }
  }

  VerilatedContext context_;
  Vsystolic_array rtl_{&context_};
  systole::Cycles now_;
  std::deque<Inside> inside_;
  unsigned finished_ = 0;
};
