#include <gmock/gmock.h>

#include <random>
#include <systole/config/quantity.hpp>

#include "scratch_folder.hpp"

namespace systole {
namespace {

using testing::HasSubstr;

template <class Q>
std::string refusal(std::string_view text) {
  return refusal_of([&] { parse_quantity<Q>(text); });
}

TEST(Quantity, CaseAndSpacesDoNotMatter) {
  for (const char* text : {"1.5GHz", "1.5 Ghz", " 1500 mhz ", "1.5\u00A0GHZ", "+15e8Hz", ".0015THz", "1_500MHz"}) {
    EXPECT_EQ(parse_quantity<Frequency>(text), 1500_MHz) << text;
  }
  for (const char* text : {"64MiB", "64 mib", "64 Mib", "0.0625GiB", "67108864 bytes"}) {
    EXPECT_EQ(parse_quantity<Bytes>(text), 64_MiB) << text;
  }
  for (const char* text : {"1200GB/s", "1.2e3 GB/s", "1.2 tb / s", "1200GBps", "1200 GB/sec"}) {
    EXPECT_EQ(parse_quantity<Bandwidth>(text), 1200_GBps) << text;
  }
  for (const char* text : {"0.65 us", "0.65\u00B5s", "0.65\u03BCs", "650NS", "6.5e-7s"}) {
    EXPECT_EQ(parse_quantity<Picoseconds>(text), 650_ns) << text;
  }
  EXPECT_EQ(parse_quantity<Cycles>("12 cycles"), 12_cycles);
}

TEST(Quantity, KiloIsAThousandAndKibiIs1024) {
  EXPECT_EQ(parse_quantity<Bytes>("1KB"), 1000_B);
  EXPECT_EQ(parse_quantity<Bytes>("1KiB"), 1024_B);
}

TEST(Quantity, ArithmeticIsExactToTheLastOf64Bits) {
  EXPECT_EQ(parse_quantity<Bytes>("18446.744073709551615PB"), Bytes::max());
  EXPECT_EQ(parse_quantity<Bytes>("0.000000000931322574615478515625GiB"), 1_B);
  EXPECT_EQ(parse_quantity<Bytes>("0e999999999999B"), 0_B);
  EXPECT_THAT(refusal<Bytes>("18446744073709551616B"), HasSubstr("too large"));
  EXPECT_THAT(refusal<Bytes>("16384PiB"), HasSubstr("too large"));
  EXPECT_THAT(refusal<Bytes>("1e999999999999B"), HasSubstr("too large"));
  EXPECT_THAT(refusal<Bytes>("0.1KiB"), HasSubstr("not a whole number of B"));
  EXPECT_THAT(refusal<Picoseconds>("1e-999999999999s"), HasSubstr("not a whole number of ps"));
}

TEST(Quantity, RefusalsSayWhatWouldWork) {
  EXPECT_EQ(refusal<Frequency>("1.5"), "\"1.5\" has no unit; write it like 1.5GHz, in Hz, kHz, MHz, GHz or THz");
  EXPECT_THAT(refusal<Frequency>("1.5GB"), HasSubstr("is not a frequency"));
  EXPECT_THAT(refusal<Frequency>("-1GHz"), HasSubstr("is negative"));
  EXPECT_THAT(refusal<Frequency>("fast"), HasSubstr("is not a number"));
  EXPECT_THAT(refusal<Frequency>("1,5GHz"), HasSubstr("ambiguous"));
  EXPECT_THAT(refusal<Cycles>("12"), HasSubstr("12 cycles"));
  EXPECT_THAT(refusal<Bytes>("16Gb"), HasSubstr("may mean bits"));
  for (const char* text : {"100Gb/s", "100Gbps", "100 gbps", "100 Gbit/s"}) {
    EXPECT_THAT(refusal<Bandwidth>(text), HasSubstr("may mean bits"));
  }
}

TEST(Quantity, CountsAreWholeAndRatiosHaveThreeSpellings) {
  EXPECT_EQ(parse_count("010"), 10U);
  EXPECT_EQ(parse_count("1.5e3"), 1500U);
  for (const char* text : {"", "1.5", "-1", "4k", "0x10", "1 000", "1e"}) {
    EXPECT_THROW(parse_count(text), InputError) << text;
  }
  for (const char* text : {"0.95", "95 %", "19/20"}) {
    EXPECT_EQ(parse_ratio(text), 0.95) << text;
  }
  for (const char* text : {"nan", "inf", "1/0", "0/0", "1/", "1e999", "0,95", "2x"}) {
    EXPECT_THROW(parse_ratio(text), InputError) << text;
  }
}

TEST(Quantity, PrintsInTheTidiestUnit) {
  EXPECT_EQ(to_text(1500_MHz), "1.5GHz");
  EXPECT_EQ(to_text(940_MHz), "940MHz");
  EXPECT_EQ(to_text(128_MiB), "128MiB");
  EXPECT_EQ(to_text(Bytes{16'000'000'000}), "16GB");
  EXPECT_EQ(to_text(0_B), "0B");
  EXPECT_EQ(to_text(819_GBps), "819GB/s");
  EXPECT_EQ(to_text(650_ns), "650ns");
  EXPECT_EQ(to_text(1_cycles), "1 cycle");
}

TEST(Quantity, PrintedValuesParseBackExactly) {
  std::mt19937_64 random{1};
  const auto round_trips = [](auto value) { return parse_quantity<decltype(value)>(to_text(value)) == value; };
  for (int i = 0; i < 3000; ++i) {
    std::uint64_t count = random();
    count >>= random() % 64;
    for (std::uint64_t times = random() % 16; times > 0; --times) {
      count *= i % 2 == 0 ? 10 : 8;
    }
    ASSERT_TRUE(round_trips(Frequency{count}) && round_trips(Bytes{count}) && round_trips(Bandwidth{count}) &&
                round_trips(Picoseconds{count}) && round_trips(Cycles{count}))
        << count;
  }
}

}  // namespace
}  // namespace systole
