#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <systole/common/parsed_number.hpp>
#include <systole/ptx/syntax/numbers.hpp>

namespace systole::ptx::syntax {
namespace {

using NumberKind = Number::Kind;

Number truth(bool holds) { return {NumberKind::kSigned, holds ? 1U : 0U}; }
Number real(double value) { return {NumberKind::kDouble, std::bit_cast<std::uint64_t>(value)}; }

double real_value(Number number) {
  switch (number.kind) {
    case NumberKind::kSigned:
      return static_cast<double>(static_cast<std::int64_t>(number.bits));
    case NumberKind::kUnsigned:
      return static_cast<double>(number.bits);
    case NumberKind::kSingle:
      return std::bit_cast<float>(static_cast<std::uint32_t>(number.bits));
    default:
      return std::bit_cast<double>(number.bits);
  }
}

std::optional<Number> integer_literal(std::string_view text, char prefix) {
  const bool marked = text.ends_with('U');
  text.remove_suffix(marked ? 1 : 0);
  int base = text.starts_with('0') ? 8 : 10;
  if (prefix == 'x' || prefix == 'b') {
    base = prefix == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  const auto bits = parsed_number<std::uint64_t>(text, base);
  if (!bits) {
    return std::nullopt;
  }
  return Number{marked || *bits >> 63U != 0 ? NumberKind::kUnsigned : NumberKind::kSigned, *bits};
}

std::optional<Number> literal_of(std::string_view text) {
  const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : '\0';
  if (prefix == 'f' || prefix == 'd') {
    const auto bits = parsed_number<std::uint64_t>(text.substr(2), 16);
    if (!bits || text.size() != (prefix == 'f' ? 10U : 18U)) {
      return std::nullopt;
    }
    return Number{prefix == 'f' ? NumberKind::kSingle : NumberKind::kDouble, *bits};
  }
  if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    const auto value = parsed_number<double>(text);
    return value ? std::optional(real(*value)) : std::nullopt;
  }
  return integer_literal(text, prefix);
}

Number parse_literal(Tokens& tokens, std::string_view what) {
  if (tokens.accept("WARP_SZ")) {
    return {NumberKind::kSigned, kLanes};
  }
  if (!tokens.at(Token::Kind::kNumber)) {
    tokens.expected(what);
  }
  const std::optional<Number> number = literal_of(tokens.peek().text);
  if (!number) {
    tokens.refuse(fmt::format("{} is not a number that fits 64 bits", cited(tokens.peek().text)));
  }
  tokens.take();
  return *number;
}

/// 0 for what is no binary operator.
unsigned precedence_of(std::string_view mark) {
  using Row = std::pair<std::string_view, unsigned>;
  // clang-format off
  static constexpr std::array<Row, 18> kOperators{{
      {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4}, {"&", 5}, {"==", 6}, {"!=", 6}, {"<", 7}, {">", 7}, {"<=", 7},
      {">=", 7}, {"<<", 8}, {">>", 8}, {"+", 9}, {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10},
  }};
  // clang-format on
  const auto* row = std::ranges::find(kOperators, mark, &Row::first);
  return row == kOperators.end() ? 0 : row->second;
}

template <class T>
std::optional<Number> compared(std::string_view mark, T a, T b) {
  using Row = std::pair<std::string_view, bool>;
  const std::array<Row, 6> rows{
      {{"==", a == b}, {"!=", a != b}, {"<", a < b}, {">", a > b}, {"<=", a <= b}, {">=", a >= b}}};
  const auto* row = std::ranges::find(rows, mark, &Row::first);
  return row == rows.end() ? std::nullopt : std::optional(truth(row->second));
}

NumberKind common_kind(Number a, Number b) { return std::max(a.kind, b.kind); }

class Evaluator {
 public:
  explicit Evaluator(Tokens& tokens) : tokens_(tokens) {}

  Number conditional(unsigned depth) {
    const Number condition = binary(1, depth);
    if (!tokens_.accept("?")) {
      return condition;
    }
    const Number yes = conditional(depth + 1);
    tokens_.expect(":");
    const Number no = conditional(depth + 1);
    const Number chosen = whole(condition) != 0 ? yes : no;
    return yes.is_integer() && no.is_integer() ? Number{common_kind(yes, no), chosen.bits} : real(real_value(chosen));
  }

  std::uint64_t whole(Number number) const {
    if (!number.is_integer()) {
      tokens_.refuse("expected an integer, but found a floating-point number");
    }
    return number.bits;
  }

 private:
  Number binary(unsigned least, unsigned depth) {
    Number left = unary(depth);
    for (unsigned level = 0; (level = precedence_of(tokens_.peek().text)) >= least;) {
      const std::string_view mark = tokens_.take().text;
      const Number right = binary(level + 1, depth + 1);
      left = left.is_integer() && right.is_integer() ? of_integers(mark, left, right)
                                                     : of_reals(mark, real_value(left), real_value(right));
    }
    return left;
  }

  Number unary(unsigned depth) {
    tokens_.check_depth(depth);
    if (tokens_.accept("+")) {
      return unary(depth + 1);
    }
    if (tokens_.accept("-")) {
      const Number number = unary(depth + 1);
      const std::uint64_t sign = 1ULL << (number.kind == NumberKind::kSingle ? 31U : 63U);
      return {number.kind, number.is_integer() ? 0 - number.bits : number.bits ^ sign};
    }
    if (tokens_.accept("!")) {
      return truth(whole(unary(depth + 1)) == 0);
    }
    if (tokens_.accept("~")) {
      return {NumberKind::kUnsigned, ~whole(unary(depth + 1))};
    }
    if (!tokens_.accept("(")) {
      return parse_literal(tokens_, "a number");
    }
    if (tokens_.at(".s64") || tokens_.at(".u64")) {
      const NumberKind kind = tokens_.take().text == ".s64" ? NumberKind::kSigned : NumberKind::kUnsigned;
      tokens_.expect(")");
      return {kind, whole(unary(depth + 1))};
    }
    const Number inner = conditional(depth + 1);
    tokens_.expect(")");
    return inner;
  }

  Number of_reals(std::string_view mark, double a, double b) const {
    if (const auto result = compared(mark, a, b)) {
      return *result;
    }
    switch (mark[0]) {
      case '+':
        return real(a + b);
      case '-':
        return real(a - b);
      case '*':
        return real(a * b);
      case '/':
        check_divisor(b != 0);
        return real(a / b);
      default:
        tokens_.refuse(fmt::format("{} takes integers only", cited(mark)));
    }
  }

  Number of_integers(std::string_view mark, Number a, Number b) const {
    const NumberKind kind = common_kind(a, b);
    const auto signed_a = static_cast<std::int64_t>(a.bits);
    const auto signed_b = static_cast<std::int64_t>(b.bits);
    const bool is_signed = kind == NumberKind::kSigned;
    if (const auto result = is_signed ? compared(mark, signed_a, signed_b) : compared(mark, a.bits, b.bits)) {
      return *result;
    }
    switch (mark[0]) {
      case '+':
        return {kind, a.bits + b.bits};
      case '-':
        return {kind, a.bits - b.bits};
      case '*':
        return {kind, a.bits * b.bits};
      case '/':
        check_divisor(b.bits != 0);
        if (!is_signed) {
          return {kind, a.bits / b.bits};
        }
        return {kind, signed_b == -1 ? 0 - a.bits : static_cast<std::uint64_t>(signed_a / signed_b)};
      case '%':
        check_divisor(b.bits != 0);
        return {NumberKind::kSigned, a.bits % b.bits};
      default:
        return of_bits(mark, a, b);
    }
  }

  /// Shifts count modulo 64, as in ptxas 13.0.
  static Number of_bits(std::string_view mark, Number a, Number b) {
    switch (mark[0]) {
      case '<':
        return {a.kind, a.bits << (b.bits % 64)};
      case '>': {
        const std::uint64_t fill = a.kind == NumberKind::kSigned ? 0 - (a.bits >> 63U) : 0;
        return {a.kind, ((a.bits ^ fill) >> (b.bits % 64)) ^ fill};
      }
      case '&':
        return mark == "&&" ? truth(a.bits != 0 && b.bits != 0) : Number{NumberKind::kUnsigned, a.bits & b.bits};
      case '|':
        return mark == "||" ? truth(a.bits != 0 || b.bits != 0) : Number{NumberKind::kUnsigned, a.bits | b.bits};
      default:
        return {NumberKind::kUnsigned, a.bits ^ b.bits};
    }
  }

  void check_divisor(bool is_usable) const {
    if (!is_usable) {
      tokens_.refuse("this constant expression divides by zero");
    }
  }

  Tokens& tokens_;
};

}  // namespace

std::optional<std::uint64_t> Number::as(Type type) const {
  if (is_integer()) {
    // As a float, it might mean a value or a pattern of bits.
    if ((type == Type::kF32 || type == Type::kF64) && bits != 0) {
      return std::nullopt;
    }
    return type == Type::kPred && bits != 0 ? kAllLanes : bits;
  }
  if (kind == Kind::kSingle) {
    // ptxas 13.0 gives an .f64 these same bits.
    return bits_of(type) == 32 || type == Type::kF64 ? std::optional(bits) : std::nullopt;
  }
  if (type == Type::kF32 || type == Type::kB32) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(real_value(*this)));
  }
  return type == Type::kF64 || type == Type::kB64 ? std::optional(bits) : std::nullopt;
}

std::string Number::why_not(Type type) const {
  return is_integer() ? fmt::format("an integer cannot serve as a .{}; write it like 1.0", name_of(type))
                      : fmt::format("this floating-point number cannot serve as a .{}", name_of(type));
}

Number parse_expression(Tokens& tokens) { return Evaluator(tokens).conditional(0); }

std::int64_t parse_integer(Tokens& tokens) {
  Evaluator evaluator(tokens);
  return static_cast<std::int64_t>(evaluator.whole(evaluator.conditional(0)));
}

std::uint64_t parse_count(Tokens& tokens, std::string_view what, std::uint64_t least, std::uint64_t most) {
  const std::uint32_t line = tokens.peek().line;
  const Number number = parse_literal(tokens, what);
  if (!number.is_integer() || number.bits < least || number.bits > most) {
    refuse_at(tokens.file(), line, fmt::format("{} must be a whole number from {} to {}", what, least, most));
  }
  return number.bits;
}

}  // namespace systole::ptx::syntax
