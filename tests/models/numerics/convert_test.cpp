#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "models/numerics/samples.hpp"

namespace systole {
namespace {

using namespace samples;
using enum DataType;

std::uint32_t code_of(DataType type, double value) {
  std::uint32_t code = 0;
  store_element(type, value, reinterpret_cast<std::byte*>(&code));
  return code;
}

double value_of(DataType type, std::uint32_t code) { return load_element(type, reinterpret_cast<std::byte*>(&code)); }

struct Landmarks {
  DataType type;
  std::uint32_t one;
  std::uint32_t largest_code;
  double largest;
  double smallest;
  std::uint32_t nan;
};

constexpr std::array<Landmarks, 4> kNarrowTypes{{{kBf16, 0x3f80, 0x7f7f, 0x1.fep127, 0x1p-133, 0x7fc0},
                                                 {kF16, 0x3c00, 0x7bff, 65504, 0x1p-24, 0x7e00},
                                                 {kF8E4M3, 0x38, 0x7e, 448, 0x1p-9, 0x7f},
                                                 {kF8E5M2, 0x3c, 0x7b, 57344, 0x1p-16, 0x7e}}};

TEST(Elements, NarrowTypesHaveTheirStandardRanges) {
  for (const Landmarks& marks : kNarrowTypes) {
    SCOPED_TRACE(name_of(marks.type));
    EXPECT_EQ(value_of(marks.type, marks.one), 1);
    EXPECT_EQ(value_of(marks.type, marks.largest_code), marks.largest);
    EXPECT_EQ(value_of(marks.type, 1), marks.smallest);
    EXPECT_EQ(code_of(marks.type, -kNan), marks.nan);
    EXPECT_TRUE(std::isnan(value_of(marks.type, marks.nan)));
    EXPECT_TRUE(std::signbit(value_of(marks.type, code_of(marks.type, -1e-300))));
  }
}

TEST(Elements, EveryHalfwayPointGoesToTheEvenNeighbourWithOneRounding) {
  for (const Landmarks& marks : kNarrowTypes) {
    for (std::uint32_t code = 0; code < marks.largest_code; ++code) {
      const double half = (value_of(marks.type, code) + value_of(marks.type, code + 1)) / 2;
      ASSERT_EQ(code_of(marks.type, std::nextafter(half, 0)), code) << name_of(marks.type);
      ASSERT_EQ(code_of(marks.type, half), code + code % 2) << name_of(marks.type);
      ASSERT_EQ(code_of(marks.type, std::nextafter(half, kInf)), code + 1) << name_of(marks.type);
    }
  }
}

TEST(Elements, F32RoundsAsTheHostDoes) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const double value =
        std::ldexp(std::uniform_real_distribution<double>(-1, 1)(random), static_cast<int>(random() % 287) - 160);
    ASSERT_EQ(value_of(kF32, code_of(kF32, value)), static_cast<float>(value));
  }
}

TEST(Elements, OverflowGivesInfOrInF8E4M3NaN) {
  EXPECT_EQ(code_of(kF16, 65519), 0x7bffU);
  EXPECT_EQ(value_of(kF16, code_of(kF16, -65520)), -kInf);
  EXPECT_EQ(value_of(kF8E5M2, code_of(kF8E5M2, 61440)), kInf);
  EXPECT_EQ(value_of(kF32, code_of(kF32, 1e300)), kInf);
  EXPECT_EQ(code_of(kF8E4M3, 464), 0x7eU);
  EXPECT_EQ(code_of(kF8E4M3, -465), 0x7fU);
}

TEST(Elements, IntegersRoundToEvenAndSaturate) {
  const auto through = [](DataType type) { return unpack(type, pack(type, {2.5, -3.5, 1e30, -1e30, kNan})); };
  EXPECT_EQ(through(kI8), (std::vector<double>{2, -4, 127, -128, 0}));
  EXPECT_EQ(through(kU8), (std::vector<double>{2, 0, 255, 0, 0}));
  EXPECT_EQ(through(kI32), (std::vector<double>{2, -4, 0x1p31 - 1, -0x1p31, 0}));
  EXPECT_EQ(through(kU32), (std::vector<double>{2, 0, 0x1p32 - 1, 0, 0}));
  EXPECT_EQ(through(kI64), (std::vector<double>{2, -4, 0x1p63, -0x1p63, 0}));
  EXPECT_EQ(through(kU64), (std::vector<double>{2, 0, 0x1p64, 0, 0}));
  EXPECT_EQ(unpack(kBool, pack(kBool, {0, 7})), (std::vector<double>{0, 1}));
}

/// Every code of a narrow type; for f32, every upper half, with lower halves at and beside ties. One byte comes first,
/// so that they are misaligned, and three more codes last, to leave part of a vector.
Packed misaligned_codes(DataType type) {
  constexpr std::array<std::uint32_t, 7> kLowerHalves{0, 1, 0x1000, 0x3000, 0x7fff, 0x8000, 0xffff};
  const std::size_t size = hal::size_of(type);
  const std::size_t count = (size == 4 ? kLowerHalves.size() << 16U : std::size_t{1} << (8 * size)) + 3;
  Packed bytes(1 + count * size);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t code = size == 4 ? i << 16U | kLowerHalves.at(i % kLowerHalves.size()) : i;
    std::memcpy(&bytes[1 + i * size], &code, size);
  }
  return bytes;
}

TEST(Convert, EveryTargetAgreesWithRoundingEachElementAlone) {
  for (const DataType from : kFloatTypes) {
    const Packed codes = misaligned_codes(from);
    const auto source = std::span{codes}.subspan(1);
    for (const DataType to : kFloatTypes) {
      const Packed expected = pack(to, unpack(from, source));
      on_every_target([&] {
        Packed out(expected.size() + 1);
        convert(from, source, to, std::span{out}.subspan(1));
        EXPECT_TRUE(std::equal(expected.begin(), expected.end(), out.begin() + 1))
            << name_of(from) << " to " << name_of(to);
      });
    }
  }
}

TEST(Convert, RefusesIntegersAndUnequalBuffers) {
  Packed four(4);
  EXPECT_THROW(convert(kI32, Packed(4), kF32, four), std::invalid_argument);
  EXPECT_THROW(convert(kF32, Packed(4), kBf16, four), std::invalid_argument);
  EXPECT_THROW(add_sums(kF32, Packed(8), four), std::invalid_argument);
  EXPECT_THROW(store_sums(kF32, Packed(4), kI32, four), std::invalid_argument);
}

/// Long enough for whole vectors and a remainder.
std::vector<double> repeated(const std::vector<double>& values) {
  std::vector<double> many(19);
  for (std::size_t i = 0; i < many.size(); ++i) {
    many[i] = values[i % values.size()];
  }
  return many;
}

TEST(Sums, FloatsRoundAndIntegersWrap) {
  on_every_target([] {
    Packed sums = pack(kF32, repeated({0x1p24, 0x1p-149, 1}));
    add_sums(kF32, pack(kF32, repeated({1, 0x1p-149, 2})), sums);
    EXPECT_EQ(unpack(kF32, sums), repeated({0x1p24, 0x1p-148, 3}));
    sums = pack(kI32, repeated({0x1p31 - 1, -5}));
    add_sums(kI32, pack(kI32, repeated({1, 2})), sums);
    EXPECT_EQ(unpack(kI32, sums), repeated({-0x1p31, -3}));
  });
}

TEST(Sums, IntegersLeaveUnchangedSaturatedOrRoundedOnce) {
  // Just above a bf16 tie, by less than f32 can hold.
  constexpr double kAboveTie = 0x1p30 + 0x1p22 + 1;
  const auto leave_as = [&](DataType out) {
    Packed bytes(19 * hal::size_of(out));
    store_sums(kI32, pack(kI32, repeated({kAboveTie, -129, -7})), out, bytes);
    return unpack(out, bytes);
  };
  on_every_target([&] {
    EXPECT_EQ(leave_as(kI32), repeated({kAboveTie, -129, -7}));
    EXPECT_EQ(leave_as(kI8), repeated({127, -128, -7}));
    EXPECT_EQ(leave_as(kBf16), repeated({0x1p30 + 0x1p23, -129, -7}));
  });
}

TEST(Sums, NaNsLeaveCanonicalEvenAsF32) { EXPECT_EQ(stored(kF32, pack(kU32, {0xffc12345})), pack(kU32, {0x7fc00000})); }

}  // namespace
}  // namespace systole
