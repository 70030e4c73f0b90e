#pragma once

#include <string>
#include <string_view>
#include <systole/compiler/stablehlo/syntax/module.hpp>

namespace systole::compiler::stablehlo {

/// Reads the small parts of MLIR's text: words, types, attributes and locations. It never goes back.
class Scanner {
 public:
  static constexpr unsigned kDeepest = 64;

  /// Counts a level of brackets or regions while it lives.
  class Level {
   public:
    explicit Level(Scanner& scanner);
    Level(const Level&) = delete;
    ~Level() { --scanner_.depth_; }

   private:
    Scanner& scanner_;
  };

  Scanner(std::string_view text, std::string path) : text_(text), path_(std::move(path)) {}

  /// The next character that is neither space nor comment, or 0 at the end.
  char peek();
  std::uint32_t line();
  bool sees(std::string_view token);
  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void fail(std::string_view problem);
  [[noreturn]] void fail_for(std::string_view wanted);

  /// With the sign before it, as in %0, #loc and ^bb0.
  std::string_view word();
  std::string_view quoted();

  Type type();

  /// One, or a list in parentheses, in which attributes and locations are passed over.
  std::vector<Type> types();

  Attribute value();

  /// A value, or NAME = value.
  Attribute entry();

  /// Adds the entries between the next brackets to the group.
  void entries(Attribute& group);

  /// Empty unless loc(...) comes next.
  Location location();

  /// To the end of the line, or of the brackets that open on it.
  void skip_operation();

 private:
  char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  void skip_one(unsigned& open);

  /// What is between the next bracket and its match.
  std::string_view bracketed();

  std::string_view text_;
  std::string path_;
  std::size_t at_ = 0;
  std::uint32_t line_ = 1;
  unsigned depth_ = 0;
};

}  // namespace systole::compiler::stablehlo
