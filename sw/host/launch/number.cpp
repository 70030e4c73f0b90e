#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/number.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

template <class T, class... Options>
bool parse_whole(std::string_view text, T& value, Options... options) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, options...);
  return error == std::errc{} && end == text.data() + text.size();
}

std::optional<std::uint64_t> float_bits(DataType type, bool negative, std::string_view digits) {
  double value = 0;
  if (!parse_whole(digits == ".inf" || digits == ".nan" ? digits.substr(1) : digits, value) || std::signbit(value)) {
    return std::nullopt;
  }
  std::uint64_t bits = 0;
  store_element(type, negative ? -value : value, reinterpret_cast<std::byte*>(&bits));
  const double kept = load_element(type, reinterpret_cast<std::byte*>(&bits));
  return std::fpclassify(kept) == std::fpclassify(value) || std::isfinite(kept) ? std::optional(bits) : std::nullopt;
}

std::optional<std::uint64_t> integer_bits(DataType type, bool negative, std::string_view digits) {
  std::uint64_t size = 0;
  if (digits.starts_with("0x")) {
    if (!parse_whole(digits.substr(2), size, 16)) {
      return std::nullopt;
    }
  } else if (!parse_whole(digits, size)) {
    size = parse_count(digits);
  }
  const bool is_signed = type == DataType::kI8 || type == DataType::kI32 || type == DataType::kI64;
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * hal::size_of(type));
  const std::uint64_t highest = is_signed ? mask / 2 : mask;
  const std::uint64_t lowest = is_signed ? highest + 1 : 0;
  return size <= (negative ? lowest : highest) ? std::optional((negative ? 0 - size : size) & mask) : std::nullopt;
}

}  // namespace

std::uint64_t parse_element(DataType type, std::string_view text) {
  const std::string lower = lower_case(text);
  if (type == DataType::kBool) {
    const bool yes = lower == "true" || lower == "yes" || lower == "on" || lower == "1";
    if (!yes && lower != "false" && lower != "no" && lower != "off" && lower != "0") {
      throw InputError(in_quotes(text) + " is not a bool; write true or false");
    }
    return yes ? 1 : 0;
  }
  const bool negative = lower.starts_with('-');
  const std::string_view digits = std::string_view(lower).substr(negative || lower.starts_with('+') ? 1 : 0);
  const auto bits = hal::is_float(type) ? float_bits(type, negative, digits) : integer_bits(type, negative, digits);
  if (!bits) {
    throw InputError(fmt::format("{} is not a number that {} can hold", in_quotes(text), name_of(type)));
  }
  return *bits;
}

}  // namespace systole
