#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/common/parsed_number.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/number.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

bool is_signed(const NumberArgument& number) { return number.type_name().starts_with('i'); }
std::uint64_t mask_of(const NumberArgument& number) { return ~std::uint64_t{0} >> (64 - 8 * number.size()); }

double real_of(const NumberArgument& number) {
  const auto* type = std::get_if<DataType>(&number.type);
  return type != nullptr ? load_element(*type, reinterpret_cast<const std::byte*>(&number.bits))
                         : std::bit_cast<double>(number.bits);
}

std::optional<std::uint64_t> float_bits(NumberArgument number, bool negative, std::string_view digits) {
  const auto size = parsed_number<double>(digits == ".inf" || digits == ".nan" ? digits.substr(1) : digits);
  if (!size || std::signbit(*size)) {
    return std::nullopt;
  }
  const double value = negative ? -*size : *size;
  if (const auto* type = std::get_if<DataType>(&number.type)) {
    store_element(*type, value, reinterpret_cast<std::byte*>(&number.bits));
  } else {
    number.bits = std::bit_cast<std::uint64_t>(value);
  }
  const double kept = real_of(number);
  return std::fpclassify(kept) == std::fpclassify(value) || std::isfinite(kept) ? std::optional(number.bits)
                                                                                : std::nullopt;
}

std::optional<std::uint64_t> integer_bits(const NumberArgument& number, bool negative, std::string_view digits) {
  const bool hex = digits.starts_with("0x");
  const auto plain = parsed_number<std::uint64_t>(digits.substr(hex ? 2 : 0), hex ? 16 : 10);
  if (hex && !plain) {
    return std::nullopt;
  }
  const std::uint64_t size = plain ? *plain : parse_count(digits);
  const std::uint64_t mask = mask_of(number);
  const std::uint64_t highest = is_signed(number) ? mask / 2 : mask;
  const std::uint64_t lowest = is_signed(number) ? highest + 1 : 0;
  return size <= (negative ? lowest : highest) ? std::optional((negative ? 0 - size : size) & mask) : std::nullopt;
}

std::uint64_t parse_number(const NumberArgument& number, std::string_view text) {
  const std::string lower = lower_case(text);
  const bool negative = lower.starts_with('-');
  const std::string_view digits = std::string_view(lower).substr(negative || lower.starts_with('+') ? 1 : 0);
  const auto bits = number.is_float() ? float_bits(number, negative, digits) : integer_bits(number, negative, digits);
  if (!bits) {
    throw InputError(fmt::format("{} is not a number that {} can hold", in_quotes(text), number.type_name()));
  }
  return *bits;
}

}  // namespace

std::uint64_t parse_element(DataType type, std::string_view text) {
  if (type != DataType::kBool) {
    return parse_number({type}, text);
  }
  const std::string lower = lower_case(text);
  const bool yes = lower == "true" || lower == "yes" || lower == "on" || lower == "1";
  if (!yes && lower != "false" && lower != "no" && lower != "off" && lower != "0") {
    throw InputError(in_quotes(text) + " is not a bool; write true or false");
  }
  return yes ? 1 : 0;
}

std::uint64_t parse_element(ScalarType type, std::string_view text) { return parse_number({type}, text); }

std::string to_text(const NumberArgument& number) {
  if (number.is_float()) {
    return fmt::format("{}", real_of(number));
  }
  const std::uint64_t mask = mask_of(number);
  const std::uint64_t bits = number.bits & mask;
  return is_signed(number) && bits > mask / 2 ? fmt::format("-{}", (0 - bits) & mask) : fmt::format("{}", bits);
}

}  // namespace systole
