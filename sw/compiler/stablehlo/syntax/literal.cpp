// What is inside dense<...>.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/common/parsed_number.hpp>
#include <systole/compiler/stablehlo/syntax/module.hpp>
#include <systole/config/text_file.hpp>
#include <systole/numerics/convert.hpp>

namespace systole::compiler::stablehlo {
namespace {

template <class T, class... Base>
T number_in(std::string_view word, Base... base) {
  const std::optional<T> value = parsed_number<T>(word, base...);
  if (!value) {
    throw InputError(fmt::format("{} is not a number of the constant's type", in_quotes(word)));
  }
  return *value;
}

void append_real(Tensor& tensor, double value) {
  tensor.bytes.resize(tensor.bytes.size() + hal::size_of(tensor.type));
  store_element(tensor.type, value, &tensor.bytes[tensor.bytes.size() - hal::size_of(tensor.type)]);
}

void append_pattern(Tensor& tensor, Element element, std::uint64_t bits) {
  if (element.is_float() && element.bits == 64) {
    append_real(tensor, std::bit_cast<double>(bits));
    return;
  }
  const unsigned spare = 64 - element.bits;
  bits <<= spare;
  bits = element.is_signed() ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> spare) : bits >> spare;
  for (std::size_t i = 0; i < hal::size_of(tensor.type); ++i) {
    tensor.bytes.push_back(static_cast<std::byte>(bits >> 8 * i));
  }
}

void append_word(Tensor& tensor, Element element, std::string_view word) {
  if (word.starts_with("0x")) {
    append_pattern(tensor, element, number_in<std::uint64_t>(word.substr(2), 16));
  } else if (element.is_float()) {
    append_real(tensor, number_in<double>(word));
  } else if (word == "true" || word == "false") {
    append_pattern(tensor, element, word == "true" ? 1 : 0);
  } else {
    const bool negative = word.starts_with('-');
    const auto size = number_in<std::uint64_t>(word.substr(negative ? 1 : 0));
    if (size > (negative ? 1ULL << (element.bits - 1) : ~0ULL >> (64 - element.bits))) {
      throw InputError(fmt::format("{} does not fit in {} bits", in_quotes(word), element.bits));
    }
    append_pattern(tensor, element, negative ? 0 - size : size);
  }
}

/// Little-endian. Some versions of MLIR pack eight bools into a byte.
void append_hexadecimal(Tensor& tensor, Element element, std::string_view digits) {
  const auto byte = [digits](std::size_t i) { return number_in<std::uint64_t>(digits.substr(2 * i, 2), 16); };
  const std::size_t width = (element.bits + 7) / 8;
  const std::uint64_t count = element_count(tensor.shape);
  require(digits.size() % (2 * width) == 0, "a constant", "its digits end inside an element");
  if (element.bits == 1 && digits.size() / 2 == (count + 7) / 8) {
    for (std::uint64_t i = 0; i < count; ++i) {
      append_pattern(tensor, element, byte(i / 8) >> i % 8);
    }
    return;
  }
  for (std::size_t first = 0; first < digits.size() / 2; first += width) {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < width; ++i) {
      bits |= byte(first + i) << 8 * i;
    }
    append_pattern(tensor, element, bits);
  }
}

}  // namespace

Tensor Attribute::literal() const {
  require(kind == Kind::kDense && type.flaw == Type::Flaw::kNone, "a constant", "it must be written as dense<...>");
  Tensor tensor{type.element.type, type.shape, {}};
  if (const std::string_view whole = trimmed(text); whole.starts_with("\"0x") && whole.ends_with('"')) {
    append_hexadecimal(tensor, type.element, whole.substr(3, whole.size() - 4));
  } else {
    constexpr std::string_view kBetween = "[], \t\n";
    for (std::size_t at = text.find_first_not_of(kBetween); at < text.size();) {
      const std::size_t end = std::min(text.find_first_of(kBetween, at), text.size());
      append_word(tensor, type.element, text.substr(at, end - at));
      at = text.find_first_not_of(kBetween, end);
    }
  }
  const std::uint64_t written = tensor.bytes.size() / hal::size_of(tensor.type);
  if (written == 1 && text.find('[') == std::string_view::npos) {
    tensor.shape.clear();
  }
  if (written != element_count(tensor.shape)) {
    throw InputError(
        fmt::format("{} has {} elements, but {} are written", type.text, element_count(type.shape), written));
  }
  return tensor;
}

}  // namespace systole::compiler::stablehlo
