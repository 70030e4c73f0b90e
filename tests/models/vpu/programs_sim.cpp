#include <deque>
#include <numeric>

#include "models/vpu/rig.hpp"

namespace systole {
namespace {

using namespace bench;
using namespace hal::vpu;
using namespace hal::vpu::programs;
using Values = std::vector<double>;
using enum DataType;

/// One machine and one shape of tile.
struct Case {
  VpuRig& rig;
  std::uint32_t rows;
  std::uint32_t cols;
  std::mt19937 random{rows + cols};

  hal::VpuOperand filled(DataType type, std::size_t width, double value = 0) {
    return rig.tile(type, width, Values(rows * width, value));
  }

  hal::VpuOperand drawn(DataType type, std::size_t width, double low, double high) {
    Values values(rows * width);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution(low, high)(random); });
    return rig.tile(type, width, values);
  }

  Values of(hal::VpuOperand operand) { return rig.values(operand, rows); }

  template <class Exact>
  void expect(hal::VpuOperand operand, double relative, double absolute, Exact exact) {
    ASSERT_EQ(rig.fault(), "");
    const Values got = of(operand);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double wanted = exact(i / operand.cols(), i % operand.cols());
      ASSERT_NEAR(got[i], wanted, absolute + relative * std::abs(wanted)) << rows << " x " << cols << ", element " << i;
    }
  }
};

void on_many_shapes(const std::function<void(Case&)>& check) {
  std::deque<VpuRig> rigs;
  for (const auto& [sublanes, lanes] : {std::pair{8U, 128U}, {3U, 7U}, {1U, 1U}, {16U, 1000U}}) {
    VpuRig& rig = rigs.emplace_back(VpuConfig{.sublanes = sublanes, .lanes = lanes}, kVmem);
    rig.host.run([&rig, &check] {
      for (const auto& [rows, cols] : {std::pair{1U, 1U}, {8U, 128U}, {75U, 37U}, {9U, 1301U}, {33U, 528U}}) {
        rig.next = kSram + 1024;
        Case one{rig, rows, cols};
        check(one);
      }
    });
  }
  sc_core::sc_start();
}

TEST(VpuPrograms, AddWorksInPlaceAndNarrows) {
  on_many_shapes([](Case& c) {
    const auto a = c.drawn(kBf16, c.cols, -4, 4);
    const auto b = c.drawn(kF8E4M3, c.cols, -4, 4);
    const Values x = c.of(a);
    const Values y = c.of(b);
    c.rig.run(kAdd, {0, c.rows, {a, b, a}});
    c.expect(a, 0x1p-8, 0, [&](auto row, auto col) { return x[row * c.cols + col] + y[row * c.cols + col]; });
  });
}

TEST(VpuPrograms, ABiasWithStrideZeroServesEveryRow) {
  on_many_shapes([](Case& c) {
    const auto in = c.drawn(kF32, c.cols, -4, 4);
    auto bias = c.drawn(kF16, c.cols, -4, 4);
    const auto out = c.filled(kF32, c.cols);
    const Values x = c.of(in);
    const Values b = c.of(bias);
    bias.stride = 0;
    c.rig.run(kBiasRelu, {0, c.rows, {in, bias, out}});
    c.expect(out, 0x1p-24, 0, [&](auto row, auto col) { return std::max(0.0, x[row * c.cols + col] + b[col]); });
  });
}

TEST(VpuPrograms, SoftmaxMatchesF64EvenFarBelowZero) {
  on_many_shapes([](Case& c) {
    const auto in = c.drawn(kF32, c.cols, -520, -500);
    const auto out = c.filled(kF32, c.cols);
    const Values x = c.of(in);
    Values sums(c.rows);
    for (std::size_t i = 0; i < x.size(); ++i) {
      sums[i / c.cols] += std::exp(x[i]);
    }
    c.rig.run(kSoftmax, {0, c.rows, {in, out}});
    c.expect(out, 1e-5, 0, [&](auto row, auto col) { return std::exp(x[row * c.cols + col]) / sums[row]; });
  });
}

TEST(VpuPrograms, RmsNormMatchesF64AndStoresItsStatistic) {
  on_many_shapes([](Case& c) {
    const auto in = c.drawn(kBf16, c.cols, -3, 3);
    auto gain = c.drawn(kF32, c.cols, 0.5, 2);
    const auto out = c.filled(kBf16, c.cols);
    const auto statistic = c.filled(kF32, 1);
    const Values x = c.of(in);
    const Values g = c.of(gain);
    gain.stride = 0;
    Values squares(c.rows);
    for (std::size_t i = 0; i < x.size(); ++i) {
      squares[i / c.cols] += x[i] * x[i];
    }
    const auto scale = [&](auto row, auto) { return 1 / std::sqrt(squares[row] / c.cols + 0.01); };
    c.rig.run(kRmsNorm, {0, c.rows, {in, gain, out, statistic}, {1.0F / static_cast<float>(c.cols), 0.01F}});
    c.expect(statistic, 1e-5, 0, scale);
    c.expect(out, 0.004, 0, [&](auto row, auto col) { return x[row * c.cols + col] * scale(row, 0) * g[col]; });
  });
}

/// Two blocks of keys and no P·V, so the accumulator, which starts at 1, ends as the second block's decay.
template <Masking kMasking>
void check_flash(Case& c, DataType weight_type) {
  const auto top = c.filled(kF32, 1, -samples::kInf);
  const auto total = c.filled(kF32, 1);
  const auto weights = c.filled(weight_type, c.cols);
  const auto result = c.filled(kBf16, 20);
  const auto length = static_cast<int>(c.cols - c.cols / 4);
  Values tops(c.rows, -samples::kInf);
  Values totals(c.rows);
  for (const int diagonal : {-5, -2}) {
    const auto scores = c.drawn(kF32, c.cols, 4000, 4040);
    const auto allowed = c.drawn(kU8, c.cols, 0, 1);
    const auto output = c.filled(kF32, 20, 1);
    Values s = c.of(scores);
    const Values mask = c.of(allowed);
    const Values old_tops = tops;
    for (std::size_t i = 0; i < s.size(); ++i) {
      const bool causal = static_cast<int>(i % c.cols) <= std::min(static_cast<int>(i / c.cols) + diagonal, length - 1);
      s[i] = (kMasking == Masking::kCausal ? causal : kMasking == Masking::kNone || mask[i] != 0) ? s[i] / 4
                                                                                                  : -samples::kInf;
      tops[i / c.cols] = std::max(tops[i / c.cols], s[i]);
    }
    const auto below_top = [&](double x, std::size_t row) { return std::isinf(x) ? 0 : std::exp(x - tops[row]); };
    for (std::size_t i = 0; i < s.size(); ++i) {
      const std::size_t row = i / c.cols;
      totals[row] = totals[row] * (i % c.cols == 0 ? below_top(old_tops[row], row) : 1) + below_top(s[i], row);
    }
    c.rig.run(kFlashStep<kMasking>,
              {0, c.rows, {scores, weights, top, total, output, allowed}, {0.25F, diagonal, length}});
    EXPECT_EQ(c.of(top), tops);
    c.expect(total, 1e-5, 0, [&](auto row, auto) { return totals[row]; });
    c.expect(output, 1e-6, 0, [&](auto row, auto) { return below_top(old_tops[row], row); });
    c.expect(weights, weight_type == kF32 ? 1e-6 : 0.004, 0,
             [&](auto row, auto col) { return below_top(s[row * c.cols + col], row); });
    c.rig.run(kFlashFinish, {1, c.rows, {output, total, result}});
    c.expect(result, 0.004, 0,
             [&](auto row, auto) { return totals[row] == 0 ? 0 : below_top(old_tops[row], row) / totals[row]; });
  }
}

TEST(VpuPrograms, TheFlashStepMatchesF64UnderEveryMask) {
  on_many_shapes([](Case& c) {
    check_flash<Masking::kNone>(c, kF32);
    check_flash<Masking::kCausal>(c, kBf16);
    check_flash<Masking::kTile>(c, kF16);
  });
}

TEST(VpuPrograms, ATransposedLoadTransposesAndSumsColumns) {
  on_many_shapes([](Case& c) {
    Case turned{c.rig, c.cols, c.rows};
    const auto stored = turned.drawn(kI8, c.rows, -128, 127);
    const Values x = turned.of(stored);
    const auto out = c.filled(kI32, c.cols);
    const auto sums = c.filled(kI32, 1);
    const Builder program = build([](Builder& p) {
      p.store(2, reduce(p.columns(1, [&] {
                const Int value = p.load_transposed<std::int32_t>(0);
                p.store(1, value);
                return running_sum(value);
              })));
    });
    c.rig.run(program, {0, c.rows, {{{stored.address, stored.stride}, c.cols, kI8}, out, sums}});
    c.expect(out, 0, 0, [&](auto row, auto col) { return x[col * c.rows + row]; });
    c.expect(sums, 0, 0, [&](auto row, auto) {
      double sum = 0;
      for (std::size_t col = 0; col < c.cols; ++col) {
        sum += x[col * c.rows + row];
      }
      return sum;
    });
  });
}

TEST(VpuPrograms, RotateAndBroadcastStayWithinARegister) {
  on_many_shapes([](Case& c) {
    const std::uint64_t lanes = c.rig.vpu.read(kLanes);
    const auto by = static_cast<std::uint16_t>(lanes / 2);
    const auto rotated = c.filled(kU32, c.cols);
    const auto spread = c.filled(kF32, c.cols);
    const auto above = c.filled(kBool, c.cols);
    const auto count = c.filled(kU32, 1);
    const Builder program = build([&](Builder& p) {
      p.store(3, reduce(p.columns(0, [&] {
                const Int column = p.column();
                p.store(0, rotate(column + 1, by));
                p.store(1, cast<float>(broadcast(p.load<std::int32_t>(0), 0)));
                p.store(2, column > p.row());
                return running_sum(p.constant(1U));
              })));
    });
    c.rig.run(program, {0, c.rows, {rotated, spread, above, count}});
    const auto source = [&](auto, std::uint64_t col) {
      const std::uint64_t from = col / lanes * lanes + (col + lanes - by) % lanes;
      return from < c.cols ? static_cast<double>(from + 1) : 0;
    };
    c.expect(rotated, 0, 0, source);
    c.expect(spread, 0, 0, [&](auto row, auto col) { return source(row, col / lanes * lanes); });
    c.expect(above, 0, 0, [](auto row, auto col) { return col > row; });
    c.expect(count, 0, 0, [&](auto, auto) { return c.cols; });
  });
}

}  // namespace
}  // namespace systole
