#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <random>
#include <systole/scalar/isa/binary32.hpp>

#include "../assembler.hpp"
#include "../test_image.hpp"

namespace systole::assembler {
namespace {

namespace b32 = riscv::binary32;
using b32::Bits;
using Outcome = std::pair<std::uint64_t, std::uint64_t>;  ///< A result and its flags.

enum Mode : std::uint8_t { kEven, kToZero, kDown, kUp, kAway, kDynamic = 7 };
constexpr std::array kHostModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

constexpr Bits kInfinity = 0x7f800000;
constexpr Bits kNan = 0x7fc00000;
constexpr Bits kSignallingNan = 0x7f800001;
constexpr Bits kSmallestNormal = 0x00800000;

Bits bits(float value) { return std::bit_cast<Bits>(value); }

/// Operands are in f1, f2, f3 and x1. The result goes to f10 or x10, and the other stays zero.
Outcome outcome(Word instruction, std::uint64_t a, Bits b = 0, Bits c = 0) {
  Hart hart = hart_with({instruction});
  hart.set_x(1, a);
  hart.set_f(1, static_cast<Bits>(a));
  hart.set_f(2, b);
  hart.set_f(3, c);
  EXPECT_EQ(step(hart), Hart::Stop::kTimeUp);
  return {hart.x(10) | hart.f(10), hart.csr(kFflags).value()};
}

Word binary(Word funct7, Word funct3) { return fp(funct7, funct3, 10, 1, 2); }
Word unary(Word funct7, Word variant, Word funct3) { return fp(funct7, funct3, 10, 1, variant); }
Word fused(Word opcode) { return r_type(opcode, kEven, 3 << 2, 10, 1, 2); }

TEST(FloatInstructions, EachModeBreaksATieItsOwnWay) {
  constexpr std::array kPositive{0U, 0U, 0U, 1U, 1U};
  constexpr std::array kNegative{0U, 0U, 1U, 0U, 1U};
  for (Word mode = kEven; mode <= kAway; ++mode) {
    EXPECT_EQ(outcome(binary(0x00, mode), bits(1), bits(0x1p-24F)), Outcome(bits(1) + kPositive[mode], 1));
    EXPECT_EQ(outcome(binary(0x04, mode), bits(-1), bits(0x1p-24F)), Outcome(bits(-1) + kNegative[mode], 1));
    EXPECT_EQ(outcome(binary(0x08, mode), 1, bits(0.5)), Outcome(kPositive[mode], 3));
    EXPECT_EQ(outcome(unary(0x60, 0, mode), bits(2.5)), Outcome(2 + kPositive[mode], 1));
    EXPECT_EQ(outcome(unary(0x68, 2, mode), 0x1000001), Outcome(bits(0x1p24F) + kPositive[mode], 1));
  }
  EXPECT_EQ(outcome(binary(0x00, kAway), bits(1), bits(0x1.fffffep-25F)), Outcome(bits(1), 1));
  EXPECT_EQ(outcome(binary(0x08, kAway), bits(0x1p127F), bits(2)), Outcome(kInfinity, 5));
}

TEST(FloatInstructions, TininessIsJudgedAfterRounding) {
  // 2^-126 (1 - 2^-46) rounds to 2^-126 at full precision; 2^-126 (1 - 2^-24) is exact there, so it is tiny.
  EXPECT_EQ(outcome(binary(0x08, kEven), kSmallestNormal - 1, bits(1) + 1), Outcome(kSmallestNormal, 1));
  EXPECT_EQ(outcome(binary(0x08, kEven), kSmallestNormal, bits(1) - 1), Outcome(kSmallestNormal, 3));
}

TEST(FloatInstructions, FusedFormsNegateTheProductOrTheAddend) {
  EXPECT_EQ(outcome(fused(0x43), bits(2), bits(3), bits(1)), Outcome(bits(7), 0));
  EXPECT_EQ(outcome(fused(0x47), bits(2), bits(3), bits(1)), Outcome(bits(5), 0));
  EXPECT_EQ(outcome(fused(0x4b), bits(2), bits(3), bits(1)), Outcome(bits(-5), 0));
  EXPECT_EQ(outcome(fused(0x4f), bits(2), bits(3), bits(1)), Outcome(bits(-7), 0));
  EXPECT_EQ(outcome(fused(0x43), kInfinity, 0, kNan), Outcome(kNan, 16));
}

TEST(FloatInstructions, SpecialValuesFollowTheRiscvRules) {
  EXPECT_EQ(outcome(binary(0x00, kEven), 0xffc12345, bits(1)), Outcome(kNan, 0));
  EXPECT_EQ(outcome(binary(0x0c, kEven), bits(-1), 0), Outcome(0xff800000, 8));
  EXPECT_EQ(outcome(unary(0x2c, 0, kEven), bits(-4)), Outcome(kNan, 16));
  EXPECT_EQ(outcome(binary(0x14, 0), 0, b32::kSign), Outcome(b32::kSign, 0));
  EXPECT_EQ(outcome(binary(0x14, 1), kSignallingNan, bits(-3)), Outcome(bits(-3), 16));
  EXPECT_EQ(outcome(binary(0x14, 1), kNan + 1, kNan + 2), Outcome(kNan, 0));
  EXPECT_EQ(outcome(binary(0x50, 2), kNan, kNan), Outcome(0, 0));
  EXPECT_EQ(outcome(binary(0x50, 1), kNan, 0), Outcome(0, 16));
  EXPECT_EQ(outcome(binary(0x50, 0), 0, b32::kSign), Outcome(1, 0));
  EXPECT_EQ(outcome(binary(0x10, 0), bits(-2), bits(3)), Outcome(bits(2), 0));
  EXPECT_EQ(outcome(binary(0x10, 1), kSignallingNan, 0), Outcome(0xff800001, 0));
  EXPECT_EQ(outcome(binary(0x10, 2), bits(-2), bits(-3)), Outcome(bits(2), 0));
  EXPECT_EQ(outcome(unary(0x70, 0, 0), 0xff800001), Outcome(0xffffffffff800001, 0));
  EXPECT_EQ(outcome(unary(0x78, 0, 0), 0x1234ff800001), Outcome(0xff800001, 0));
  const std::array<Bits, 10> classes{0xff800000, bits(-1), 0x80000001, b32::kSign,     0,
                                     1,          bits(1),  kInfinity,  kSignallingNan, kNan};
  for (unsigned index = 0; index < classes.size(); ++index) {
    EXPECT_EQ(outcome(unary(0x70, 0, 1), classes[index]), Outcome(1U << index, 0));
  }
}

TEST(FloatInstructions, ConversionsToIntegersSaturate) {
  EXPECT_EQ(outcome(unary(0x60, 0, kEven), bits(0x1p31F)), Outcome(0x7fffffff, 16));
  EXPECT_EQ(outcome(unary(0x60, 0, kEven), bits(-0x1p31F)), Outcome(0xffffffff80000000, 0));
  EXPECT_EQ(outcome(unary(0x60, 0, kEven), 0xffc00000), Outcome(0x7fffffff, 16));
  EXPECT_EQ(outcome(unary(0x60, 1, kToZero), bits(-0.75)), Outcome(0, 1));
  EXPECT_EQ(outcome(unary(0x60, 1, kEven), bits(-0.75)), Outcome(0, 16));
  EXPECT_EQ(outcome(unary(0x60, 1, kEven), bits(0x1p31F)), Outcome(0xffffffff80000000, 0));
  EXPECT_EQ(outcome(unary(0x60, 2, kEven), 0xff800000), Outcome(0x8000000000000000, 16));
  EXPECT_EQ(outcome(unary(0x60, 3, kEven), bits(0x1.fffffep63F)), Outcome(0xffffff0000000000, 0));
  EXPECT_EQ(outcome(unary(0x60, 3, kEven), bits(0x1p64F)), Outcome(UINT64_MAX, 16));
  EXPECT_EQ(outcome(unary(0x68, 0, kEven), 0xffffffff), Outcome(bits(-1), 0));
  EXPECT_EQ(outcome(unary(0x68, 3, kEven), UINT64_MAX), Outcome(bits(0x1p64F), 1));
}

TEST(FloatInstructions, UseFrmAccrueFlagsAndDirtyTheState) {
  Hart hart = hart_with({flw(1, kA0), binary(0x0c, kDynamic), fsw(10, kA0, 4), load(kWord, kA1, kA0, 4)});
  const float one = 1;
  ASSERT_TRUE(hart.write_memory(kData, std::as_bytes(std::span(&one, 1))));
  hart.set_x(kA0, kData);
  hart.set_f(2, bits(3));
  hart.set_csr(kFcsr, kToZero << 5 | 8);
  hart.set_csr(kMstatus, 0x2000);
  step(hart, 4);
  EXPECT_EQ(hart.x(kA1), 0x3eaaaaaa);
  EXPECT_EQ(hart.csr(kFcsr), kToZero << 5 | 9);
  EXPECT_EQ(hart.csr(kMstatus), 0x8000000000007800);
}

TEST(FloatInstructions, AreIllegalWithAReservedModeOrTheFpuOff) {
  const auto illegal = [](Word instruction, Csr csr, std::uint64_t value) {
    Hart hart = hart_with({instruction});
    hart.set_csr(csr, value);
    return step(hart) == Hart::Stop::kFault && hart.fault().tval == instruction;
  };
  EXPECT_TRUE(illegal(binary(0x00, 5), kFrm, 0));
  EXPECT_TRUE(illegal(binary(0x00, kDynamic), kFrm, 5));
  EXPECT_FALSE(illegal(binary(0x00, kEven), kFrm, 5));
  for (const Word instruction : {binary(0x00, kEven), flw(1, kA0), fsw(1, kA0, 0), csrr(kA0, kFcsr)}) {
    EXPECT_TRUE(illegal(instruction, kMstatus, 0));
  }
}

/// Favours the ends of the exponent range, and significands with long runs of equal bits.
Bits awkward(std::mt19937_64& random) {
  constexpr std::array kExponents{0U, 0U, 1U, 24U, 63U, 103U, 126U, 127U, 127U, 128U, 150U, 190U, 254U, 255U};
  const auto raw = static_cast<Bits>(random());
  const auto shift = static_cast<unsigned>(random() % 32);
  const std::array fractions{raw, raw << shift, raw >> shift, ~(raw >> shift), 0U};
  const Bits exponent = random() % 4 == 0 ? raw >> 23 & 255 : kExponents[random() % kExponents.size()];
  return (raw & b32::kSign) | exponent << 23 | (fractions[random() % fractions.size()] & 0x7fffff);
}

Outcome on_host(int operation, Bits a, Bits b, Bits c, int mode) {
  // Volatile keeps the arithmetic between the calls that set and read the environment.
  const volatile float x = std::bit_cast<float>(a);
  const volatile float y = std::bit_cast<float>(b);
  const volatile float z = std::bit_cast<float>(c);
  const volatile auto whole = static_cast<std::int64_t>(std::uint64_t{a >> 1} << 32 | b);
  volatile float result = 0;
  std::fesetround(mode);
  std::feclearexcept(FE_ALL_EXCEPT);
  switch (operation) {
    case 0:
      result = x + y;
      break;
    case 1:
      result = x - y;
      break;
    case 2:
      result = x * y;
      break;
    case 3:
      result = x / y;
      break;
    case 4:
      result = std::sqrt(x);
      break;
    case 5:
      result = std::fma(x, y, z);
      break;
    default:
      result = static_cast<float>(whole);
  }
  unsigned flags = 0;
  for (const int exception : {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT}) {
    flags = 2 * flags + (std::fetestexcept(exception) != 0 ? 1 : 0);
  }
  std::fesetround(FE_TONEAREST);
  return {std::isnan(result) ? kNan : bits(result), flags};
}

Outcome on_guest(int operation, Bits a, Bits b, Bits c, Word mode) {
  constexpr std::array kBinary{b32::add, b32::subtract, b32::multiply, b32::divide};
  b32::Environment env{static_cast<b32::Rounding>(mode), 0};
  Bits result = 0;
  switch (operation) {
    case 4:
      result = b32::square_root(a, env);
      break;
    case 5:
      result = b32::multiply_add(a, b, c, env);
      break;
    case 6:
      result = b32::from_integer(false, std::uint64_t{a >> 1} << 32 | b, env);
      break;
    default:
      result = kBinary.at(static_cast<std::size_t>(operation))(a, b, env);
  }
  return {result, env.flags};
}

TEST(Binary32, AgreesWithTheHostInBitsAndFlags) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 280000; ++round) {
    const int operation = round % 7;
    const auto mode = static_cast<Word>(round % 4);
    const Bits a = awkward(random);
    const Bits b = awkward(random);
    const Bits c = round % 3 == 0 ? bits(-std::bit_cast<float>(a) * std::bit_cast<float>(b)) : awkward(random);
    Outcome expected = on_host(operation, a, b, c, kHostModes[mode]);
    const Outcome actual = on_guest(operation, a, b, c, mode);
    // IEEE 754 lets hosts differ on when a result is tiny, and on whether infinity * 0 + NaN is invalid.
    unsigned open = (actual.first & ~b32::kSign) == kSmallestNormal ? unsigned{b32::kUnderflow} : 0U;
    open |= operation == 5 && std::isnan(std::bit_cast<float>(c)) ? unsigned{b32::kInvalid} : 0U;
    expected.second = (expected.second & ~std::uint64_t{open}) | (actual.second & open);
    ASSERT_EQ(actual, expected) << std::hex << operation << ' ' << mode << ' ' << a << ' ' << b << ' ' << c;
  }
}

TEST(Binary32, ComparesAndRoundsToIntegersAsTheHostDoes) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 20000; ++round) {
    const auto x = std::bit_cast<float>(awkward(random));
    const auto y = std::bit_cast<float>(awkward(random));
    b32::Environment env;
    ASSERT_EQ(b32::equal(bits(x), bits(y), env), x == y);
    ASSERT_EQ(b32::less(bits(x), bits(y), env), x < y);
    ASSERT_EQ(b32::less_or_equal(bits(x), bits(y), env), x <= y);
    const std::array whole{std::nearbyint(x), std::trunc(x), std::floor(x), std::ceil(x), std::round(x)};
    for (Word mode = kEven; mode <= kAway && std::abs(x) < 0x1p63F; ++mode) {
      env = {static_cast<b32::Rounding>(mode), 0};
      const auto converted = static_cast<std::int64_t>(b32::to_integer(bits(x), 1ULL << 63, INT64_MAX, env));
      ASSERT_EQ(converted, static_cast<std::int64_t>(whole[mode])) << x << ' ' << mode;
      ASSERT_EQ(env.flags, whole[mode] == x ? 0 : 1);
    }
  }
}

}  // namespace
}  // namespace systole::assembler
