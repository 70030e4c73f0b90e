#include "sweep_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>
#include <optional>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>

namespace systole::cli {
namespace {

std::vector<std::string> split_outside_quotes(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  require(!quoted, in_quotes(text), "a quote is never closed");
  std::ranges::transform(parts, parts.begin(), one_line);
  return parts;
}

struct RangePart {
  explicit RangePart(std::string_view text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    require(error == std::errc{} && std::isfinite(number) && number >= 0, in_quotes(text),
            "the parts of a range are numbers, and none is negative");
    unit = text.substr(static_cast<std::size_t>(end - text.data()));
  }

  bool has_unit_of(const RangePart& other) const {
    return lower_case(trimmed(unit)) == lower_case(trimmed(other.unit));
  }

  double number = 0;
  std::string unit;
};

struct ValueRange {
  double from = 0;
  double to = 0;
  double step = 0;
  bool multiplies = false;
  std::function<std::string(double)> spell;
};

/// For parts in different units of one quantity, like 512KiB:4MiB:512KiB.
template <class Q>
std::optional<ValueRange> in_base_unit(const std::vector<std::string>& parts, ValueRange range) {
  try {
    range.from = parse_quantity<Q>(parts[0]).real();
    range.to = parse_quantity<Q>(parts[1]).real();
    range.step = range.multiplies ? range.step : parse_quantity<Q>(parts[2]).real();
  } catch (const InputError&) {
    return std::nullopt;
  }
  require(range.to < 0x1p53, in_quotes(parts[1]), "it is too large for a range");
  range.spell = [](double value) { return to_text(Q{static_cast<std::uint64_t>(std::round(value))}); };
  return range;
}

ValueRange range_of(const std::string& item) {
  const std::vector<std::string> parts = split_outside_quotes(item, ':');
  require(parts.size() == 3, in_quotes(item), "write a range as FROM:TO:STEP, like 32:256:32, or as 32:256:x2");
  const bool multiplies = parts[2].starts_with('x') || parts[2].starts_with('*');
  const RangePart from(parts[0]);
  const RangePart to(parts[1]);
  const RangePart step(std::string_view(parts[2]).substr(multiplies ? 1 : 0));
  require(!multiplies || step.unit.empty(), in_quotes(item), "a factor has no unit");
  // Fifteen digits hide the error of binary fractions, so 0.1:0.3:0.1 ends in 0.3.
  ValueRange range{from.number, to.number, step.number, multiplies,
                   [unit = from.unit](double value) { return fmt::format("{:.15g}{}", value, unit); }};
  if (to.has_unit_of(from) && (multiplies || step.has_unit_of(from))) {
    return range;
  }
  for (const auto convert :
       {in_base_unit<Bytes>, in_base_unit<Frequency>, in_base_unit<Bandwidth>, in_base_unit<Picoseconds>}) {
    if (const std::optional<ValueRange> converted = convert(parts, range)) {
      return *converted;
    }
  }
  throw InputError(
      fmt::format("{}: the units do not match; give each part one, like 1GHz:2GHz:250MHz", in_quotes(item)));
}

void add_range(const std::string& item, std::vector<std::string>& values) {
  constexpr double kSlack = 1e-9;
  const ValueRange range = range_of(item);
  require(range.from <= range.to, in_quotes(item), "FROM is above TO; swap them");
  require(range.multiplies ? range.from > 0 && range.step > 1 : range.step > 0, in_quotes(item),
          range.multiplies ? "with a factor, FROM must be above 0 and the factor above 1" : "STEP must be above 0");
  const double steps = std::floor(kSlack + (range.multiplies ? std::log(range.to / range.from) / std::log(range.step)
                                                             : (range.to - range.from) / range.step));
  require(steps + static_cast<double>(values.size()) < kMostSweepPoints, in_quotes(item),
          fmt::format("that is too many values; a sweep has at most {} points", kMostSweepPoints));
  for (std::size_t i = 0; i <= static_cast<std::size_t>(steps); ++i) {
    const auto taken = static_cast<double>(i);
    values.push_back(
        range.spell(range.multiplies ? range.from * std::pow(range.step, taken) : range.from + taken * range.step));
  }
}

}  // namespace

std::vector<std::string> sweep_values(std::string_view list, bool ranges) {
  std::vector<std::string> values;
  for (std::string& item : split_outside_quotes(list, ',')) {
    if (item.empty()) {
      throw InputError("a value is empty; write them like 32,64,128");
    }
    if (ranges && item.find(':') != std::string::npos) {
      add_range(item, values);
    } else {
      values.push_back(std::move(item));
    }
  }
  std::set<std::string_view> seen;
  for (const std::string& value : values) {
    if (!seen.insert(value).second) {
      throw InputError(fmt::format("{} comes twice; keep one, and write numbers without commas", in_quotes(value)));
    }
  }
  return values;
}

}  // namespace systole::cli
