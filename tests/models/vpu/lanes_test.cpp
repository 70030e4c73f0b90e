#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <systole/vpu/lanes.hpp>
#include <systole/vpu/operations.hpp>

#include "models/numerics/samples.hpp"

namespace systole::vpu {
namespace {

using Word = std::uint32_t;
using Words = std::vector<Word>;

float real(Word word) { return std::bit_cast<float>(word); }
Word bits(float value) { return std::isnan(value) ? 0x7fc0'0000 : std::bit_cast<Word>(value); }
std::int64_t wide(Word word) { return static_cast<std::int32_t>(word); }

/// Every pair of corner cases, then random bits, then random numbers of ordinary size.
std::array<Words, 3> inputs() {
  Words corners{1, 2, 31, 32, 33, 0x7fff'ffff, 0xffff'ffff, 0x8000'0001, 0x7f80'0001};
  for (const float x : {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 2.5F, 3.0F, 88.7F, 103.9F, 127.5F, 149.0F, 0x1p23F - 0.5F,
                        0x1p31F, 0x1p32F, 0x1.fffffep127F, INFINITY}) {
    corners.insert(corners.end(), {bits(x), bits(-x)});
  }
  std::array<Words, 3> words;
  std::mt19937 random(2);
  for (std::size_t i = 0; i < 65536; ++i) {
    for (std::size_t source = 0; source < 3; ++source) {
      const float ordinary =
          std::ldexp(std::uniform_real_distribution<float>(-1, 1)(random), static_cast<int>(random() % 11) - 3);
      const Word drawn = i < 20000 ? static_cast<Word>(random()) : bits(ordinary);
      words[source].push_back(i < corners.size() * corners.size() && source < 2
                                  ? corners[source == 0 ? i / corners.size() : i % corners.size()]
                                  : drawn);
    }
  }
  return words;
}

Words apply(Op op, const std::array<Words, 3>& in, bool gives_floats) {
  Words out(in[0].size());
  const std::array sources{Source{in[0].data()}, Source{in[1].data()}, Source{in[2].data()}};
  (arithmetic_kernel(op) != nullptr ? arithmetic_kernel(op) : function_kernel(op))(out.data(), sources.data(),
                                                                                   out.size());
  for (Word& word : out) {
    word = gives_floats ? bits(real(word)) : word;
  }
  return out;
}

template <class Expect>
void expect_exact(Op op, bool gives_floats, Expect expect) {
  static const auto kIn = inputs();
  const Words out = apply(op, kIn, gives_floats);
  for (std::size_t i = 0; i < out.size(); ++i) {
    ASSERT_EQ(out[i], static_cast<Word>(expect(kIn[0][i], kIn[1][i], kIn[2][i])))
        << info_of(op)->name << std::hex << " of " << kIn[0][i] << ", " << kIn[1][i];
  }
}

// a, b and c are the sources' bits, and x and y the first two as floats.
#define EXACT(op, gives_floats, value)                                                                               \
  expect_exact(Op::op, gives_floats, []([[maybe_unused]] Word a, [[maybe_unused]] Word b, [[maybe_unused]] Word c) { \
    [[maybe_unused]] const float x = real(a);                                                                        \
    [[maybe_unused]] const float y = real(b);                                                                        \
    return value;                                                                                                    \
  })
#define REAL(op, value) EXACT(op, true, bits(value))
#define WHOLE(op, value) EXACT(op, false, value)

float extreme(float x, float y, bool largest) {
  if (std::isunordered(x, y)) {
    return NAN;
  }
  return (x == y ? std::signbit(y) : x > y) == largest ? x : y;
}

std::int64_t saturated(float x, double low, double high) {
  return std::isnan(x) ? 0 : static_cast<std::int64_t>(std::clamp<double>(x, low, high));
}

float bf16_of(float x) {
  return static_cast<float>(samples::unpack(DataType::kBf16, samples::pack(DataType::kBf16, {x}))[0]);
}

TEST(VpuLanes, FloatOperationsAreExactOnEveryTarget) {
  samples::on_every_target([] {
    REAL(kFAdd, x + y);
    REAL(kFSub, x - y);
    REAL(kFMul, x * y);
    REAL(kFDiv, x / y);
    REAL(kFRem, std::fmod(x, y));
    REAL(kFMax, extreme(x, y, true));
    REAL(kFMin, extreme(x, y, false));
    REAL(kFNeg, -x);
    REAL(kFAbs, std::abs(x));
    REAL(kCopySign, std::copysign(x, std::isnan(y) ? 1.0F : y));
    REAL(kFloor, std::floor(x));
    REAL(kCeil, std::ceil(x));
    REAL(kTrunc, std::trunc(x));
    REAL(kRound, std::nearbyint(x));
    REAL(kReciprocal, 1 / x);
    REAL(kSqrt, std::sqrt(x));
    REAL(kToFloat, static_cast<float>(wide(a)));
    REAL(kToFloatU, static_cast<float>(a));
    REAL(kRoundBf16, bf16_of(x));
    WHOLE(kFEq, x == y);
    WHOLE(kFNe, x != y);
    WHOLE(kFLt, x < y);
    WHOLE(kFLe, x <= y);
    WHOLE(kBits, bits(x));
    WHOLE(kToInt, saturated(x, INT32_MIN, INT32_MAX));
    WHOLE(kToIntU, saturated(x, 0, UINT32_MAX));
  });
}

TEST(VpuLanes, IntegerOperationsAreExactOnEveryTarget) {
  samples::on_every_target([] {
    WHOLE(kSelect, a != 0 ? b : c);
    WHOLE(kAdd, a + b);
    WHOLE(kSub, a - b);
    WHOLE(kMul, a * b);
    WHOLE(kMax, std::max(wide(a), wide(b)));
    WHOLE(kMin, std::min(wide(a), wide(b)));
    WHOLE(kMaxU, std::max(a, b));
    WHOLE(kMinU, std::min(a, b));
    WHOLE(kEq, a == b);
    WHOLE(kNe, a != b);
    WHOLE(kLt, wide(a) < wide(b));
    WHOLE(kLe, wide(a) <= wide(b));
    WHOLE(kLtU, a < b);
    WHOLE(kLeU, a <= b);
    WHOLE(kAnd, a & b);
    WHOLE(kOr, a | b);
    WHOLE(kXor, a ^ b);
    WHOLE(kShl, b < 32 ? a << b : 0);
    WHOLE(kShrU, b < 32 ? a >> b : 0);
    WHOLE(kShr, wide(a) >> std::min(b, 32U));
    WHOLE(kPopcount, std::popcount(a));
    WHOLE(kClz, 32 - std::bit_width(a));
    WHOLE(kDiv, b == 0 ? -1 : wide(a) / wide(b));
    WHOLE(kRem, b == 0 ? a : wide(a) % wide(b));
    WHOLE(kDivU, b == 0 ? ~0U : a / b);
    WHOLE(kRemU, b == 0 ? a : a % b);
  });
}

struct Function {
  Op op;
  double (*exact)(double, double);
  double ulps = 0.51;
  double domain = INFINITY;
};

#define OF(value) [](double x, [[maybe_unused]] double y) { return value; }
const Function kFunctions[]{
    {Op::kExp, OF(std::exp(x)), 1},
    {Op::kExp2, OF(std::exp2(x)), 1},
    {Op::kExpm1, OF(std::expm1(x))},
    {Op::kLog, OF(std::log(x))},
    {Op::kLog2, OF(std::log2(x))},
    {Op::kLog1p, OF(std::log1p(x))},
    {Op::kRsqrt, OF(1 / std::sqrt(x))},
    {Op::kCbrt, OF(std::cbrt(x))},
    {Op::kPow, OF(std::pow(x, y))},
    {Op::kTanh, OF(std::tanh(x))},
    {Op::kLogistic, OF(1 / (1 + std::exp(-x)))},
    {Op::kErf, OF(std::erf(x))},
    {Op::kSin, OF(std::sin(x)), 0.51, 0x1p26},
    {Op::kCos, OF(std::cos(x)), 0.51, 0x1p26},
    {Op::kTan, OF(std::tan(x)), 0.51, 0x1p26},
    {Op::kAtan2, OF(std::atan2(x, y))},
};

TEST(VpuLanes, FunctionsKeepTheirStatedAccuracy) {
  const auto in = inputs();
  for (const Function& function : kFunctions) {
    const Words out = apply(function.op, in, true);
    for (std::size_t i = 0; i < out.size(); ++i) {
      const float x = real(in[0][i]);
      const float y = real(in[1][i]);
      const double exact = function.exact(std::isnan(x) ? NAN : x, std::isnan(y) ? NAN : y);
      const auto rounded = static_cast<float>(exact);
      const double ulp = std::ldexp(1, std::max(std::ilogb(rounded), -126) - 23);
      const bool close = std::isfinite(rounded) && exact != 0 && std::abs(real(out[i]) - exact) <= function.ulps * ulp;
      const bool beyond = std::isfinite(x) && std::abs(x) > function.domain;
      if (out[i] != bits(rounded) && !close && !beyond) {
        ADD_FAILURE() << info_of(function.op)->name << " of " << x << ", " << y << " is " << exact << ", not "
                      << real(out[i]);
        break;
      }
    }
  }
}

TEST(VpuLanes, FunctionsGiveTheSameBitsOnEveryTarget) {
  const auto in = inputs();
  for (const Function& function : kFunctions) {
    const Words best = apply(function.op, in, true);
    samples::on_every_target([&] { EXPECT_TRUE(apply(function.op, in, true) == best) << info_of(function.op)->name; });
  }
}

}  // namespace
}  // namespace systole::vpu
