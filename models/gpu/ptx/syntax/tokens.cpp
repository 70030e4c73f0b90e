#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/ptx/syntax/tokens.hpp>

namespace systole::ptx::syntax {
namespace {

constexpr unsigned kDeepestNesting = 200;
constexpr std::size_t kLargestText = 256U << 20U;
constexpr std::size_t kMostTokens = 20'000'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool continues_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }

}  // namespace

void refuse_at(std::string_view file, std::uint32_t line, std::string_view what) {
  throw InputError(fmt::format("{}:{}: {}", file, line, what));
}

std::string cited(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return fmt::format("\"{}{}\"", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

Tokens::Tokens(std::string_view text, std::string_view file) : text_(text), file_(file) {
  if (text.size() > kLargestText) {
    refuse("a PTX file may have at most 256 MiB");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    refuse("the file is in UTF-16; save it as UTF-8");
  }
  if (text.starts_with("\177ELF") || text.starts_with("\x50\xED\x55\xBA")) {
    refuse("this is machine code, not PTX; compile with nvcc -ptx, or extract the PTX with cuobjdump -ptx");
  }
  if (text.starts_with("\xEF\xBB\xBF")) {
    text_.remove_prefix(3);
  }
  // NVRTC counts the terminator as part of its output.
  while (text_.ends_with('\0')) {
    text_.remove_suffix(1);
  }
  take();
}

Token Tokens::peek_second() const {
  Tokens copy = *this;
  copy.take();
  return copy.peek();
}

Token Tokens::take() {
  if (++taken_ > kMostTokens) {
    refuse(fmt::format("a PTX file may have at most {} tokens", kMostTokens));
  }
  const Token taken = next_;
  skip_blanks();
  const std::size_t start = at_;
  const Token::Kind kind = scan();
  next_ = {kind, text_.substr(start, at_ - start), kind == Token::Kind::kEnd ? taken.line : line_};
  return taken;
}

bool Tokens::accept(std::string_view text) {
  const bool found = at(text);
  if (found) {
    take();
  }
  return found;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) {
    expected(cited(text));
  }
}

std::string_view Tokens::expect(Token::Kind kind, std::string_view what) {
  if (!at(kind)) {
    expected(what);
  }
  return take().text;
}

void Tokens::refuse(std::string_view what) const { refuse_at(file_, next_.line, what); }

void Tokens::expected(std::string_view what) const {
  refuse(fmt::format("expected {}, but found {}", what,
                     at(Token::Kind::kEnd) ? "the end of the file" : cited(next_.text)));
}

void Tokens::check_depth(unsigned depth) const {
  if (depth > kDeepestNesting) {
    refuse(fmt::format("this nests more than {} deep", kDeepestNesting));
  }
}

/// A comment, a line marker that cpp left, or old debugging data.
bool Tokens::at_ignored_line() const {
  const std::string_view rest = text_.substr(at_);
  return rest.starts_with("//") || rest.starts_with("@@DWARF") || rest.starts_with("#line") ||
         (rest.starts_with("# ") && is_digit(ahead(2)));
}

void Tokens::skip_blanks() {
  while (at_ < text_.size()) {
    const char c = text_[at_];
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      line_ += c == '\n' || (c == '\r' && ahead(1) != '\n') ? 1 : 0;
      ++at_;
    } else if (c == '/' && ahead(1) == '*') {
      skip_block_comment();
    } else if (!continues_name(c) && at_ignored_line()) {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else {
      return;
    }
  }
}

void Tokens::skip_block_comment() {
  const std::size_t end = text_.find("*/", at_ + 2);
  if (end == std::string_view::npos) {
    refuse_at(file_, line_, "this comment never ends");
  }
  line_ += static_cast<std::uint32_t>(std::ranges::count(text_.substr(at_, end - at_), '\n'));
  at_ = end + 2;
}

Token::Kind Tokens::scan() {
  if (at_ == text_.size()) {
    return Token::Kind::kEnd;
  }
  const char c = text_[at_];
  // The ".2" of "tensor.2d" starts a modifier, and that of "{.25" a number.
  const bool follows_name = at_ > 0 && continues_name(text_[at_ - 1]);
  if (is_digit(c) || (c == '.' && is_digit(ahead(1)) && !follows_name)) {
    scan_number();
    return Token::Kind::kNumber;
  }
  if (c == '.' && continues_name(ahead(1))) {
    scan_dotted();
    return Token::Kind::kDotted;
  }
  if (continues_name(c) || (c == '%' && continues_name(ahead(1)))) {
    for (++at_; continues_name(ahead(0));) {
      ++at_;
    }
    return Token::Kind::kName;
  }
  if (c == '"') {
    scan_string();
    return Token::Kind::kString;
  }
  scan_mark();
  return Token::Kind::kMark;
}

void Tokens::scan_dotted() {
  for (++at_; continues_name(ahead(0));) {
    at_ += ahead(1) == ':' && ahead(2) == ':' ? 3 : 1;
  }
}

void Tokens::scan_number() {
  const bool decimal = ahead(0) != '0' || !is_letter(ahead(1)) || ahead(1) == 'e' || ahead(1) == 'E';
  while (continues_name(ahead(0)) || ahead(0) == '.') {
    const bool exponent = decimal && (ahead(0) == 'e' || ahead(0) == 'E');
    at_ += exponent && (ahead(1) == '+' || ahead(1) == '-') ? 2 : 1;
  }
}

void Tokens::scan_string() {
  for (++at_; ahead(0) != '"'; at_ += ahead(0) == '\\' && ahead(1) != '\n' ? 2 : 1) {
    if (at_ >= text_.size() || ahead(0) == '\n') {
      refuse_at(file_, line_, "this string never ends");
    }
  }
  ++at_;
}

void Tokens::scan_mark() {
  constexpr std::array<std::string_view, 8> kPairs{"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
  constexpr std::string_view kSingles = ",;:[]{}()<>=+-*/%!~&|^?@";
  const char c = text_[at_];
  if (c == '#') {
    refuse_at(file_, line_, "preprocessor directives are not supported; run the file through cpp first");
  }
  if (kSingles.find(c) == std::string_view::npos) {
    refuse_at(file_, line_,
              c > ' ' && c <= '~' ? fmt::format("unexpected character {}", c)
                                  : fmt::format("unexpected byte {:#04x}; PTX is ASCII text", std::uint8_t(c)));
  }
  at_ += std::ranges::find(kPairs, text_.substr(at_, 2)) != kPairs.end() ? 2 : 1;
}

}  // namespace systole::ptx::syntax
