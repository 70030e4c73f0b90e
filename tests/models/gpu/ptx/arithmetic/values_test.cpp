#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <cstring>
#include <functional>
#include <systole/numerics/convert.hpp>

#include "form_bench.hpp"

namespace systole::ptx::form_bench {
namespace {

using Expectation = std::function<std::uint64_t(std::uint64_t a, std::uint64_t b, std::uint64_t c)>;

template <class T>
T from_bits(std::uint64_t bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

/// Any NaN stands for the GPU's.
template <class T>
std::uint64_t to_bits(T value) {
  if (std::isnan(value)) {
    return sizeof(T) == 4 ? arithmetic::kFloatNan : arithmetic::kDoubleNan;
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

void expect_results(const std::string& opcode, std::size_t inputs, Type source, const Expectation& expected) {
  FormBench bench(opcode + std::string(" %d, %a, %b, %c").substr(0, 3 + 4 * inputs));
  const Values results = bench.run();
  const std::array operands{usual_operands(source, 0), usual_operands(source, 1), usual_operands(source, 2)};
  for (std::size_t row = 0; row < kRows; ++row) {
    const std::uint64_t result =
        bench.type_of('d') == Type::kF64 ? to_bits(from_bits<double>(results[row])) : results[row];
    ASSERT_EQ(result, expected(operands[0][row], operands[1][row], operands[2][row]))
        << fmt::format("{} of {:x} {:x} {:x}", opcode, operands[0][row], operands[1][row], operands[2][row]);
  }
}

constexpr std::array<std::pair<const char*, int>, 4> kRoundings{
    {{"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}}};

/// The volatile pointer keeps the arithmetic between the two changes of mode.
template <class From, class To>
void expect_as_host(std::string_view opcode, std::size_t inputs, Type source, To (*function)(From, From, From)) {
  for (const auto& rounding : kRoundings) {
    expect_results(fmt::format(fmt::runtime(opcode), rounding.first), inputs, source, [&](auto a, auto b, auto c) {
      To (*volatile opaque)(From, From, From) = function;
      std::fesetround(rounding.second);
      const To result = opaque(from_bits<From>(a), from_bits<From>(b), from_bits<From>(c));
      std::fesetround(FE_TONEAREST);
      return to_bits(result);
    });
  }
}

/// In long double, which holds every 64-bit integer.
template <class T, class Integer>
Integer clamped_integer(T a, T /*b*/, T /*c*/) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(a)) {
    return sizeof(T) == 8 || sizeof(Integer) == 8 ? static_cast<Integer>(1ULL << (8 * sizeof(Integer) - 1)) : 0;
  }
  return static_cast<Integer>(std::clamp<long double>(std::nearbyint(a), Limits::min(), Limits::max()));
}

template <class From, class To>
To converted(From a, From /*b*/, From /*c*/) {
  const volatile From value = a;
  return value == 0 && std::is_integral_v<From> ? 0 : static_cast<To>(value);
}

template <class T>
void expect_ieee(Type type) {
  const std::string name(name_of(type));
  expect_as_host<T, T>("add.{}." + name, 2, type, [](T a, T b, T) { return a + b; });
  expect_as_host<T, T>("sub.{}." + name, 2, type, [](T a, T b, T) { return a - b; });
  expect_as_host<T, T>("mul.{}." + name, 2, type, [](T a, T b, T) { return a * b; });
  expect_as_host<T, T>("div.{}." + name, 2, type, [](T a, T b, T) { return a / b; });
  expect_as_host<T, T>("fma.{}." + name, 3, type, [](T a, T b, T c) { return std::fma(a, b, c); });
  expect_as_host<T, T>("rcp.{}." + name, 1, type, [](T a, T, T) { return 1 / a; });
  expect_as_host<T, T>("sqrt.{}." + name, 1, type, [](T a, T, T) { return std::sqrt(a); });
  expect_as_host<T, T>("cvt.{}i." + name + "." + name, 1, type, [](T a, T, T) { return std::nearbyint(a); });
  expect_as_host("cvt.{}i.s16." + name, 1, type, clamped_integer<T, std::int16_t>);
  expect_as_host("cvt.{}i.s32." + name, 1, type, clamped_integer<T, std::int32_t>);
  expect_as_host("cvt.{}i.u32." + name, 1, type, clamped_integer<T, std::uint32_t>);
  expect_as_host("cvt.{}i.u64." + name, 1, type, clamped_integer<T, std::uint64_t>);
  expect_as_host("cvt.{}." + name + ".s32", 1, Type::kS32, converted<std::int32_t, T>);
  expect_as_host("cvt.{}." + name + ".s64", 1, Type::kS64, converted<std::int64_t, T>);
  expect_as_host("cvt.{}." + name + ".u64", 1, Type::kU64, converted<std::uint64_t, T>);
}

TEST(PtxValues, FloatsRoundAsTheHostsDoInAllFourDirections) {
  expect_ieee<float>(Type::kF32);
  expect_ieee<double>(Type::kF64);
}

double widened(DataType type, std::uint64_t code) { return load_element(type, reinterpret_cast<std::byte*>(&code)); }

std::uint64_t narrowed(DataType type, double value, std::uint64_t nan) {
  std::uint64_t code = 0;
  store_element(type, value, reinterpret_cast<std::byte*>(&code));
  return std::isnan(value) ? nan : code;
}

TEST(PtxValues, HalvesRoundAsTheTpusTypesDo) {
  for (const auto& [type, data] : {std::pair(Type::kF16, DataType::kF16), std::pair(Type::kBf16, DataType::kBf16)}) {
    const std::string name(name_of(type));
    const auto in = [data = data](std::uint64_t code) { return widened(data, code); };
    const auto out = [data = data](double value) { return narrowed(data, value, 0x7fff); };
    expect_results("add." + name, 2, type, [&](auto a, auto b, auto) { return out(in(a) + in(b)); });
    expect_results("sub." + name, 2, type, [&](auto a, auto b, auto) { return out(in(a)-in(b)); });
    expect_results("mul." + name, 2, type, [&](auto a, auto b, auto) { return out(in(a)*in(b)); });
    expect_results("cvt.rn." + name + "x2.f32", 2, Type::kF32,
                   [&](auto a, auto b, auto) { return out(from_bits<float>(a)) << 16U | out(from_bits<float>(b)); });
  }
}

TEST(PtxValues, Fp8RoundsAsTheTpusTypesDoAndSaturates) {
  const auto check = [](const std::string& name, DataType data, double most) {
    const auto out = [&](std::uint64_t bits) {
      return narrowed(data, std::clamp<double>(from_bits<float>(bits), -most, most), 0x7f);
    };
    expect_results("cvt.rn.satfinite." + name + ".f32", 2, Type::kF32,
                   [&](auto a, auto b, auto) { return out(a) << 8U | out(b); });
    const auto back = [&](std::uint64_t code) { return narrowed(DataType::kF16, widened(data, code), 0x7fff); };
    expect_results("cvt.rn.f16x2." + name, 1, Type::kB16,
                   [&](auto a, auto, auto) { return back(a >> 8U) << 16U | back(a); });
  };
  check("e4m3x2", DataType::kF8E4M3, 448);
  check("e5m2x2", DataType::kF8E5M2, 57344);
}

TEST(PtxValues, ExamplesGiveWhatTheManualSays) {
  const std::vector<std::string> lines = lines_of("examples.txt");
  ASSERT_FALSE(lines.empty());
  for (const std::string& line : lines) {
    const std::vector<std::string> columns = split(line, ':');
    FormBench bench(columns[0]);
    std::istringstream inputs(columns[1]);
    std::uint64_t value = 0;
    for (std::size_t slot = 0; inputs >> std::hex >> value; ++slot) {
      bench.give(kInputs[slot], Values(kRows, value));
    }
    const Values results = bench.run();
    std::istringstream outputs(columns[2]);
    for (std::size_t slot = 0; outputs >> std::hex >> value; ++slot) {
      EXPECT_EQ(results[slot * kRows + 13], value) << line;
    }
  }
}

}  // namespace
}  // namespace systole::ptx::form_bench
