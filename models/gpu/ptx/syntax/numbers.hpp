#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <systole/ptx/syntax/tokens.hpp>
#include <systole/ptx/types.hpp>

namespace systole::ptx::syntax {

/// The value of a constant expression.
struct Number {
  enum class Kind : std::uint8_t { kSigned, kUnsigned, kSingle, kDouble };

  Kind kind = Kind::kSigned;
  std::uint64_t bits = 0;

  bool is_integer() const { return kind <= Kind::kUnsigned; }

  /// As an operand or an element of that type holds it. Nothing if the two do not go together.
  std::optional<std::uint64_t> as(Type type) const;
  std::string why_not(Type type) const;
};

/// A constant expression, by section 4.5 of the PTX ISA.
Number parse_expression(Tokens& tokens);
std::int64_t parse_integer(Tokens& tokens);

/// One literal, with no operator after it, from `least` to `most`.
std::uint64_t parse_count(Tokens& tokens, std::string_view what, std::uint64_t least, std::uint64_t most);

}  // namespace systole::ptx::syntax
