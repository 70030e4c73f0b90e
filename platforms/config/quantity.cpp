#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <vector>

namespace systole {
namespace {

constexpr std::uint64_t kLargest = Bytes::max().count();

/// 10^tens * 2^twos of the base unit.
struct Unit {
  std::string_view symbol;
  int tens = 0;
  int twos = 0;
};

struct Dimension {
  std::string_view noun;
  std::string_view example;
  std::span<const Unit> units;  ///< Ascending, from the base unit.
};

constexpr auto kFrequencyUnits = std::to_array<Unit>({{"Hz"}, {"kHz", 3}, {"MHz", 6}, {"GHz", 9}, {"THz", 12}});
constexpr auto kSizeUnits = std::to_array<Unit>({{"B"},
                                                 {"KB", 3},
                                                 {"KiB", 0, 10},
                                                 {"MB", 6},
                                                 {"MiB", 0, 20},
                                                 {"GB", 9},
                                                 {"GiB", 0, 30},
                                                 {"TB", 12},
                                                 {"TiB", 0, 40},
                                                 {"PB", 15},
                                                 {"PiB", 0, 50}});
constexpr auto kRateUnits = std::to_array<Unit>({{"B/s"},
                                                 {"KB/s", 3},
                                                 {"KiB/s", 0, 10},
                                                 {"MB/s", 6},
                                                 {"MiB/s", 0, 20},
                                                 {"GB/s", 9},
                                                 {"GiB/s", 0, 30},
                                                 {"TB/s", 12},
                                                 {"TiB/s", 0, 40},
                                                 {"PB/s", 15},
                                                 {"PiB/s", 0, 50}});
constexpr auto kTimeUnits = std::to_array<Unit>({{"ps"}, {"ns", 3}, {"us", 6}, {"ms", 9}, {"s", 12}});
constexpr auto kCycleUnits = std::to_array<Unit>({{"cycles"}});

constexpr Dimension dimension_of(Frequency) { return {"a frequency", "1.5GHz", kFrequencyUnits}; }
constexpr Dimension dimension_of(Bytes) { return {"a size", "64MiB", kSizeUnits}; }
constexpr Dimension dimension_of(Bandwidth) { return {"a bandwidth", "819GB/s", kRateUnits}; }
constexpr Dimension dimension_of(Picoseconds) { return {"a time", "1us", kTimeUnits}; }
constexpr Dimension dimension_of(Cycles) { return {"a number of cycles", "12 cycles", kCycleUnits}; }

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw InputError{fmt::format("{} {}", in_quotes(text), why)};
}

/// digits * 10^exponent, and the text after it.
struct Decimal {
  std::string digits;
  int exponent = 0;
  std::string_view rest;
};

bool digit_at(std::string_view text, std::size_t at) { return at < text.size() && text[at] >= '0' && text[at] <= '9'; }
bool take(std::string_view& text, char c) {
  const bool found = text.starts_with(c);
  text.remove_prefix(found ? 1 : 0);
  return found;
}

std::string take_digits(std::string_view& text) {
  std::string digits;
  while (digit_at(text, 0)) {
    digits += text[0];
    text.remove_prefix(digit_at(text, 2) && text[1] == '_' ? 2 : 1);
  }
  return digits;
}

int take_exponent(std::string_view& text) {
  constexpr int kBeyondAnyValue = 100'000'000;
  std::string_view rest = text;
  if (!take(rest, 'e') && !take(rest, 'E')) {
    return 0;
  }
  const bool negative = !take(rest, '+') && take(rest, '-');
  int exponent = 0;
  for (const char digit : take_digits(rest)) {
    exponent = std::min(exponent * 10 + (digit - '0'), kBeyondAnyValue);
    text = rest;
  }
  return negative ? -exponent : exponent;
}

Decimal read_decimal(std::string_view text, std::string_view example) {
  std::string_view rest = text;
  if (rest.starts_with('-') || rest.starts_with("−")) {
    refuse(text, fmt::format("is negative; write a value like {}", example));
  }
  take(rest, '+');
  const std::string whole = take_digits(rest);
  const std::string fraction = take(rest, '.') ? take_digits(rest) : "";
  if (rest.starts_with(',') && digit_at(rest, 1)) {
    refuse(text, "is ambiguous; write decimals with a point, as in 1.5, and thousands with no comma, as in 1500");
  }
  if (whole.empty() && fraction.empty()) {
    refuse(text, fmt::format("is not a number; write a value like {}", example));
  }
  const int exponent = take_exponent(rest) - static_cast<int>(fraction.size());
  return {whole + fraction, exponent, trimmed(rest)};
}

std::uint64_t exact_count(std::string_view text, Decimal number, const Unit& unit, std::string_view base_unit) {
  constexpr std::size_t kDigitsIn128Bits = 38;
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  if (number.digits.empty()) {
    return 0;
  }
  for (; number.digits.ends_with('0'); ++number.exponent) {
    number.digits.pop_back();
  }
  if (number.digits.size() > kDigitsIn128Bits) {
    refuse(text, fmt::format("has too many digits; at most {} count", kDigitsIn128Bits));
  }
  Uint128 value = 0;
  for (const char digit : number.digits) {
    value = value * 10 + static_cast<unsigned>(digit - '0');
  }
  const int fives = number.exponent + unit.tens;
  const std::array<std::pair<unsigned, int>, 2> powers{{{5, fives}, {2, fives + unit.twos}}};
  for (auto [prime, power] : powers) {
    for (; power < 0; ++power, value /= prime) {
      if (value % prime != 0) {
        refuse(text, fmt::format("is not a whole number{}{}; round it", base_unit.empty() ? "" : " of ", base_unit));
      }
    }
  }
  for (auto [prime, power] : powers) {
    for (; power > 0 && value <= kLargest; --power) {
      value *= prime;
    }
  }
  if (value > kLargest) {
    refuse(text, trimmed(fmt::format("is too large; the most is {} {}", kLargest, base_unit)));
  }
  return static_cast<std::uint64_t>(value);
}

/// "Gb", "Gb/s", "gbps" and "Gbit/s". Text that is all in lower case, like "gb/s", makes no point of its small b.
bool may_mean_bits(std::string_view symbol) {
  const std::string lower = lower_case(symbol);
  if (lower.find("bit") != std::string::npos || (lower.ends_with("bps") && !symbol.ends_with("Bps"))) {
    return true;
  }
  return symbol != lower && (symbol.ends_with("b/s") || (symbol.size() == 2 && symbol[1] == 'b'));
}

/// Lower case, with one spelling for each unit.
std::string usual_spelling(std::string_view symbol) {
  constexpr auto kSpellings = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"\u00B5", "u"}, {"\u03BC", "u"}, {"bytes", "b"}, {"byte", "b"}, {"bps", "b/s"}, {"sec", "s"}});
  std::string text = lower_case(symbol);
  for (const auto& [other, usual] : kSpellings) {
    if (const std::size_t at = text.find(other); at != std::string::npos) {
      text.replace(at, other.size(), usual);
    }
  }
  return text == "cycle" ? "cycles" : text;
}

std::uint64_t parse(std::string_view text, const Dimension& dimension) {
  const Decimal number = read_decimal(text, dimension.example);
  const std::string_view base_unit = dimension.units[0].symbol;
  std::string symbol{number.rest};
  std::erase(symbol, ' ');
  if (base_unit.starts_with('B') && may_mean_bits(symbol)) {
    refuse(text,
           fmt::format("may mean bits; give bytes (bits divided by 8) with a capital B, like {}", dimension.example));
  }
  symbol = usual_spelling(symbol);
  std::vector<std::string> symbols;
  for (const Unit& unit : dimension.units) {
    if (symbol == lower_case(unit.symbol)) {
      return exact_count(text, number, unit, base_unit);
    }
    symbols.emplace_back(unit.symbol);
  }
  refuse(text, fmt::format("{}; write it like {}{}",
                           symbol.empty() ? "has no unit" : fmt::format("is not {}", dimension.noun), dimension.example,
                           symbols.size() > 1 ? ", in " + list_of(symbols) : ""));
}

/// The shortest exact number of up to three decimals; among equals, the one in the largest unit.
std::string print(std::uint64_t value, const Dimension& dimension) {
  std::string best = std::to_string(value);
  std::string_view symbol = dimension.units[0].symbol;
  for (const Unit& unit : dimension.units) {
    std::uint64_t size = std::uint64_t{1} << unit.twos;
    for (int i = 0; i < unit.tens; ++i) {
      size *= 10;
    }
    const std::uint64_t thousand_rests = value % size * 1000;
    if (value < size || thousand_rests % size != 0) {
      continue;
    }
    std::string number = fmt::format("{}.{:03}", value / size, thousand_rests / size);
    number.erase(number.find_last_not_of('0') + 1);
    number.erase(number.find_last_not_of('.') + 1);
    if (number.size() <= best.size()) {
      best = number;
      symbol = unit.symbol;
    }
  }
  return best += symbol;
}

/// Infinite if it is beyond a double's range.
double nearest_double(const Decimal& number) {
  const std::string text = fmt::format("{}e{}", number.digits, number.exponent);
  double value = 0;
  return std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{} ? value : HUGE_VAL;
}

}  // namespace

template <class Q>
Q parse_quantity(std::string_view text) {
  return Q{parse(one_line(text), dimension_of(Q{}))};
}

template Frequency parse_quantity(std::string_view);
template Bytes parse_quantity(std::string_view);
template Bandwidth parse_quantity(std::string_view);
template Picoseconds parse_quantity(std::string_view);
template Cycles parse_quantity(std::string_view);

std::uint64_t parse_count(std::string_view text) {
  const std::string line = one_line(text);
  const Decimal number = read_decimal(line, "128");
  if (!number.rest.empty()) {
    refuse(line, "is not a count; write a whole decimal number with no unit, like 128");
  }
  return exact_count(line, number, Unit{}, "");
}

double parse_ratio(std::string_view text) {
  constexpr std::string_view kExamples = "0.95, 95% or 19/20";
  const std::string line = one_line(text);
  Decimal number = read_decimal(line, kExamples);
  double over = 1;
  if (take(number.rest, '%')) {
    number.exponent -= 2;
  } else if (take(number.rest, '/') && digit_at(trimmed(number.rest), 0)) {
    const Decimal divisor = read_decimal(trimmed(number.rest), kExamples);
    over = nearest_double(divisor);
    number.rest = divisor.rest;
  }
  const double value = nearest_double(number) / over;
  if (!number.rest.empty() || line.ends_with('/') || !std::isfinite(over) || !std::isfinite(value)) {
    refuse(line, fmt::format("is not a ratio; write a value like {}", kExamples));
  }
  return value;
}

std::string to_text(Frequency value) { return print(value.count(), dimension_of(value)); }
std::string to_text(Bytes value) { return print(value.count(), dimension_of(value)); }
std::string to_text(Bandwidth value) { return print(value.count(), dimension_of(value)); }
std::string to_text(Picoseconds value) { return print(value.count(), dimension_of(value)); }
std::string to_text(Cycles value) {
  return std::to_string(value.count()) + (value.count() == 1 ? " cycle" : " cycles");
}

}  // namespace systole
