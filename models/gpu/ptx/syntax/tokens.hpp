#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace systole::ptx::syntax {

/// Throws InputError, as "file:line: what".
[[noreturn]] void refuse_at(std::string_view file, std::uint32_t line, std::string_view what);

/// In quotes, and cut short if it is long.
std::string cited(std::string_view text);

struct Token {
  enum class Kind : std::uint8_t {
    kEnd,
    kName,
    kDotted,  ///< A directive, a modifier or a selector, with its dot.
    kNumber,
    kString,  ///< With its quotes.
    kMark,
  };

  Kind kind = Kind::kEnd;
  std::string_view text;
  std::uint32_t line = 1;
};

/// The tokens of a text, which must outlive them. Copying it looks ahead.
class Tokens {
 public:
  Tokens(std::string_view text, std::string_view file);

  const Token& peek() const { return next_; }
  Token peek_second() const;
  bool at(std::string_view text) const { return next_.text == text; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }

  Token take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expect(Token::Kind kind, std::string_view what);

  std::string_view file() const { return file_; }
  [[noreturn]] void refuse(std::string_view what) const;
  [[noreturn]] void expected(std::string_view what) const;

  /// Refuses brackets or operators that nest deeper than any compiler's do.
  void check_depth(unsigned depth) const;

 private:
  char ahead(std::size_t distance) const { return at_ + distance < text_.size() ? text_[at_ + distance] : '\0'; }
  void skip_blanks();
  void skip_block_comment();
  bool at_ignored_line() const;
  Token::Kind scan();
  void scan_dotted();
  void scan_number();
  void scan_string();
  void scan_mark();

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  std::size_t taken_ = 0;
  std::uint32_t line_ = 1;
  Token next_;
};

}  // namespace systole::ptx::syntax
