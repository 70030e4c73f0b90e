#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/common/parsed_number.hpp>
#include <systole/compiler/stablehlo/syntax/module.hpp>
#include <systole/config/text_file.hpp>
#include <systole/numerics/convert.hpp>

namespace systole::compiler::stablehlo {
namespace {

constexpr std::uint64_t kLongestList = 1U << 24U;

void append_integers(const Attribute& attribute, Integers& list) {
  if (attribute.kind == Attribute::Kind::kGroup) {
    for (const Attribute& item : attribute.items) {
      append_integers(item, list);
    }
  } else if (attribute.kind == Attribute::Kind::kDense) {
    const std::uint64_t count = element_count(attribute.type.shape);
    require(count <= kLongestList && !attribute.type.element.is_float(), attribute.name, "it is no list of integers");
    const Tensor tensor = attribute.literal();
    const std::size_t step = tensor.shape.empty() ? 0 : hal::size_of(tensor.type);
    for (std::uint64_t i = 0; i < count; ++i) {
      const double value = load_element(tensor.type, &tensor.bytes[i * step]);
      require(value >= INT32_MIN && value <= INT32_MAX, attribute.name, "its numbers must be less than 2^31");
      list.push_back(static_cast<std::int64_t>(value));
    }
  } else if (attribute.text == "true" || attribute.text == "false") {
    list.push_back(attribute.text == "true" ? 1 : 0);
  } else {
    const auto value = parsed_number<std::int32_t>(attribute.text);
    if (!value) {
      throw InputError(fmt::format("{} is not a whole number less than 2^31", in_quotes(attribute.text)));
    }
    list.push_back(*value);
  }
}

const Attribute* item_named(const Attribute& group, std::string_view key, std::string_view alias) {
  for (const Attribute& item : group.items) {
    if (item.name == key || (!alias.empty() && item.name == alias)) {
      return &item;
    }
  }
  return nullptr;
}

/// MLIR writes a byte as a backslash and two hexadecimal digits.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    if (text[at] == '\\' && at + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      plain += static_cast<char>(byte);
      at += 2;
    } else {
      at += text[at] == '\\' && at + 1 < text.size() ? 1U : 0U;
      plain += text[at];
    }
  }
  return plain;
}

}  // namespace

Element Element::of(DataType type) {
  return {type, type == DataType::kBool ? 1 : static_cast<unsigned>(8 * hal::size_of(type))};
}

Element Element::integer(unsigned bits, bool is_signed) {
  if (bits <= 8) {
    return {is_signed ? DataType::kI8 : DataType::kU8, bits};
  }
  if (bits <= 32) {
    return {is_signed ? DataType::kI32 : DataType::kU32, bits};
  }
  return {is_signed ? DataType::kI64 : DataType::kU64, bits};
}

const Attribute* Attribute::find(std::string_view key, std::string_view alias) const {
  const Attribute* found = item_named(*this, key, alias);
  for (auto item = items.begin(); found == nullptr && item != items.end(); ++item) {
    found = item_named(*item, key, alias);
  }
  return found;
}

const Attribute& Attribute::at(std::string_view key, std::string_view alias) const {
  const Attribute* found = find(key, alias);
  if (found == nullptr) {
    throw InputError(fmt::format("its attribute {} is missing", key));
  }
  return *found;
}

bool Attribute::flag(std::string_view key) const {
  if (const Attribute* found = find(key)) {
    return found->text != "false";
  }
  for (const Attribute& item : items) {
    if (item.name.empty() && item.text == key) {
      return true;
    }
  }
  return false;
}

bool Attribute::mentions(std::string_view word) const {
  return text == word || std::ranges::any_of(items, [word](const Attribute& item) { return item.mentions(word); });
}

const Attribute* Attribute::unnamed(Kind wanted) const {
  for (const Attribute& item : items) {
    if (item.name.empty() && item.kind == wanted) {
      return &item;
    }
  }
  return nullptr;
}

Integers Attribute::integers() const {
  Integers list;
  append_integers(*this, list);
  return list;
}

Shape Attribute::sizes() const {
  Shape list;
  for (const std::int64_t value : integers()) {
    require(value >= 0, name, "it must not be negative");
    list.push_back(static_cast<std::uint64_t>(value));
  }
  return list;
}

std::uint64_t Attribute::size() const {
  const Shape list = sizes();
  require(list.size() == 1, name, "it must be one number");
  return list[0];
}

Shape Attribute::sizes_or(const Shape& otherwise, std::string_view key, std::string_view alias) const {
  const Attribute* found = find(key, alias);
  return found == nullptr ? otherwise : found->sizes();
}

std::string_view Operation::callee() const {
  const Attribute* found = attributes.unnamed(Attribute::Kind::kSymbol);
  for (const std::string_view key : {"callee", "call_target_name", "decomposition"}) {
    found = found == nullptr ? item_named(attributes, key, {}) : found;
  }
  return found == nullptr ? "" : found->text;
}

const Function& Module::function(std::string_view name) const {
  const auto found = functions.find(name);
  if (found == functions.end() || found->second.definition.regions.empty() ||
      found->second.definition.regions[0].operations.empty()) {
    throw InputError(fmt::format("the module does not define the function {}", in_quotes(name)));
  }
  return found->second;
}

const Function& Module::entry() const {
  return *in_context(path, [this] { return &function(functions.size() == 1 ? functions.begin()->first : "main"); });
}

std::string Module::name_of(const Operation& operation) const {
  constexpr int kLongestChain = 16;
  constexpr std::size_t kLongestName = 1000;
  Location location = operation.location;
  for (int i = 0; i < kLongestChain && !location.alias.empty(); ++i) {
    const auto found = locations.find(location.alias);
    location = found == locations.end() ? Location{} : found->second;
  }
  return one_line(unescaped(location.name.substr(0, kLongestName)));
}

}  // namespace systole::compiler::stablehlo
