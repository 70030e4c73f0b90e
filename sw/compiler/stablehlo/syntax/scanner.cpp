#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/syntax/scanner.hpp>
#include <systole/config/text_file.hpp>

namespace systole::compiler::stablehlo {
namespace {

constexpr std::string_view kOpening = "([{<";
constexpr std::string_view kClosing = ")]}>";
constexpr std::size_t kMostAxes = 16;

constexpr bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

constexpr bool is_in_word(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || (letter >= '0' && letter <= '9') ||
         is_among(letter, "_$.+-");
}

std::optional<Element> element_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Element>, 7> kOthers{{{"f32", {DataType::kF32, 32}},
                                                                         {"bf16", {DataType::kBf16, 16}},
                                                                         {"f16", {DataType::kF16, 16}},
                                                                         {"f8E4M3FN", {DataType::kF8E4M3, 8}},
                                                                         {"f8E5M2", {DataType::kF8E5M2, 8}},
                                                                         {"f64", {DataType::kF32, 64}},
                                                                         {"i1", {DataType::kBool, 1}}}};
  for (const auto& [its, element] : kOthers) {
    if (its == name) {
      return element;
    }
  }
  const bool is_unsigned = name.starts_with('u');
  name.remove_prefix(is_unsigned || name.starts_with('s') ? 1 : 0);
  unsigned bits = 2;
  for (const std::string_view its : {"i2", "i4", "i8", "i16", "i32", "i64"}) {
    if (its == name) {
      return Element::integer(bits, !is_unsigned);
    }
    bits *= 2;
  }
  return std::nullopt;
}

/// From text like 4x16xbf16.
void read_tensor_type(std::string_view inside, Type& type) {
  while (!inside.empty()) {
    std::int32_t size = 0;
    const auto [stop, error] = std::from_chars(inside.data(), inside.data() + inside.size(), size);
    if (error != std::errc{} || size < 0 || stop == inside.data() + inside.size() || *stop != 'x') {
      break;
    }
    type.shape.push_back(static_cast<std::uint64_t>(size));
    inside.remove_prefix(static_cast<std::size_t>(stop - inside.data()) + 1);
  }
  const auto element = element_named(inside);
  if (inside.starts_with('?') || inside.starts_with('*')) {
    type.flaw = Type::Flaw::kDynamic;
  } else if (element && type.shape.size() <= kMostAxes) {
    type.element = *element;
    type.flaw = Type::Flaw::kNone;
  }
}

}  // namespace

Scanner::Level::Level(Scanner& scanner) : scanner_(scanner) {
  if (scanner.depth_ == kDeepest) {
    scanner.fail(fmt::format("brackets and regions may be nested at most {} deep", kDeepest));
  }
  ++scanner.depth_;
}

char Scanner::peek() {
  while (true) {
    if (is_among(next(), " \t\r\n")) {
      line_ += next() == '\n' ? 1U : 0U;
      ++at_;
    } else if (text_.substr(at_).starts_with("//")) {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else {
      return next();
    }
  }
}

std::uint32_t Scanner::line() {
  peek();
  return line_;
}

bool Scanner::sees(std::string_view token) {
  peek();
  const std::string_view rest = text_.substr(at_);
  return rest.starts_with(token) &&
         (rest.size() == token.size() || !is_in_word(token.back()) || !is_in_word(rest[token.size()]));
}

bool Scanner::accept(std::string_view token) {
  const bool seen = sees(token);
  at_ += seen ? token.size() : 0;
  return seen;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) {
    fail_for(in_quotes(token));
  }
}

void Scanner::fail(std::string_view problem) { throw InputError(fmt::format("{}:{}: {}", path_, line_, problem)); }

void Scanner::fail_for(std::string_view wanted) {
  if (peek() == '\0') {
    fail(fmt::format("the file ends where {} should come", wanted));
  }
  const std::string_view rest = text_.substr(at_, 30);
  fail(fmt::format("expected {}, but found {}", wanted, in_quotes(rest.substr(0, rest.find('\n')))));
}

std::string_view Scanner::word() {
  const bool has_sign = is_among(peek(), "%#!^");
  const std::size_t first = at_;
  at_ += has_sign ? 1 : 0;
  while (is_in_word(next()) && !text_.substr(at_).starts_with("->")) {
    ++at_;
  }
  if (at_ == first) {
    fail_for("a name");
  }
  return text_.substr(first, at_ - first);
}

std::string_view Scanner::quoted() {
  expect("\"");
  const std::size_t first = at_;
  while (next() != '"') {
    at_ += next() == '\\' ? 1U : 0U;
    if (next() == '\n' || next() == '\0') {
      fail("a string is not closed");
    }
    ++at_;
  }
  ++at_;
  return text_.substr(first, at_ - 1 - first);
}

void Scanner::skip_one(unsigned& open) {
  if (next() == '\0') {
    fail("the file ends inside brackets");
  }
  if (next() == '"') {
    quoted();
  } else if (text_.substr(at_).starts_with("->")) {
    at_ += 2;
  } else {
    open += is_among(next(), kOpening) ? 1U : 0U;
    open -= is_among(next(), kClosing) ? 1U : 0U;
    line_ += next() == '\n' ? 1U : 0U;
    ++at_;
  }
}

std::string_view Scanner::bracketed() {
  const std::size_t first = ++at_;
  for (unsigned open = 1; open > 0;) {
    skip_one(open);
  }
  return text_.substr(first, at_ - 1 - first);
}

void Scanner::skip_operation() {
  for (unsigned open = 0; open > 0 || (next() != '\0' && next() != '\n' && !is_among(next(), kClosing));) {
    skip_one(open);
  }
}

Type Scanner::type() {
  peek();
  const std::size_t first = at_;
  Type type{.flaw = Type::Flaw::kUnsupported};
  const std::string_view kind = word();
  if (next() == '<') {
    if (const std::string_view inside = bracketed(); kind == "tensor") {
      read_tensor_type(inside, type);
    }
  }
  type.text = text_.substr(first, at_ - first);
  return type;
}

std::vector<Type> Scanner::types() {
  if (!accept("(")) {
    return {type()};
  }
  std::vector<Type> list;
  while (!accept(")")) {
    list.push_back(type());
    if (peek() == '{') {
      bracketed();
    }
    location();
    accept(",");
  }
  return list;
}

Attribute Scanner::value() {
  const char first = peek();
  if (first == '"') {
    return {.kind = Attribute::Kind::kString, .text = quoted()};
  }
  if (accept("@")) {
    return {.kind = Attribute::Kind::kSymbol, .text = next() == '"' ? quoted() : word()};
  }
  for (const std::string_view sign : {"->", "?", "*"}) {
    if (accept(sign)) {
      return {.kind = Attribute::Kind::kWord, .text = sign};
    }
  }
  Attribute attribute;
  if (!is_among(first, kOpening)) {
    attribute.text = word();
    if (next() != '<') {
      attribute.kind = Attribute::Kind::kWord;
      return attribute;
    }
  }
  if (attribute.text == "dense" || attribute.text == "dense_resource") {
    attribute.kind = attribute.text == "dense" ? Attribute::Kind::kDense : Attribute::Kind::kGroup;
    attribute.text = bracketed();
    expect(":");
    attribute.type = type();
  } else {
    entries(attribute);
  }
  return attribute;
}

Attribute Scanner::entry() {
  Attribute attribute = value();
  if (attribute.kind != Attribute::Kind::kGroup && accept("=")) {
    const std::string_view name = attribute.text;
    attribute = value();
    attribute.name = name;
  }
  return attribute;
}

void Scanner::entries(Attribute& group) {
  const Level level(*this);
  const std::size_t bracket = kOpening.find(peek());
  if (bracket == std::string_view::npos) {
    fail_for("attributes in brackets");
  }
  ++at_;
  if (group.text == "array") {
    word();
    accept(":");
  }
  while (!accept(kClosing.substr(bracket, 1))) {
    group.items.push_back(entry());
    if (accept(":")) {
      value();  // A number's type.
    }
    accept(",");
  }
}

Location Scanner::location() {
  if (!sees("loc(")) {
    return {};
  }
  expect("loc(");
  unsigned open = 1;
  if (accept("fused")) {
    if (next() == '<') {
      bracketed();
    }
    expect("[");
    ++open;
  }
  Location location;
  if (peek() == '#') {
    location.alias = word();
  } else if (peek() == '"') {
    const std::string_view name = quoted();
    location.name = next() == ':' ? "" : name;  // A file's name is followed by a line's number.
  }
  while (open > 0) {
    skip_one(open);
  }
  return location;
}

}  // namespace systole::compiler::stablehlo
