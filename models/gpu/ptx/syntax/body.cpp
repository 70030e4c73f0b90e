#include <fmt/core.h>

#include <limits>
#include <systole/ptx/syntax/body.hpp>

namespace systole::ptx::syntax {
namespace {

constexpr std::size_t kMostModifiers = 32;
constexpr std::size_t kMostOperands = 32;
constexpr std::size_t kMostTerms = 4096;

class BodyParser {
 public:
  BodyParser(Tokens& tokens, Declarations& declarations, Function& function)
      : tokens_(tokens), declarations_(declarations), function_(function) {}

  void parse() {
    function_.scopes.emplace_back();
    for (std::uint32_t index = 0; index < function_.variables.size(); ++index) {
      declare_variable(0, index);
    }
    parse_scope(0, 1);
  }

 private:
  std::uint32_t position() const { return static_cast<std::uint32_t>(function_.statements.size()); }

  void declare(std::map<std::string_view, Scope::Entry>& names, std::string_view name, Scope::Entry entry,
               std::uint32_t line) const {
    if (name != "_" && !names.emplace(name, entry).second) {
      refuse_at(tokens_.file(), line, fmt::format("{} is declared twice in one scope", cited(name)));
    }
  }

  void declare_variable(std::uint32_t scope, std::uint32_t index) {
    const Variable& variable = function_.variables[index];
    Scope& owner = function_.scopes[scope];
    declare(variable.range ? owner.ranges : owner.names, variable.name, {.index = index, .position = position()},
            variable.line);
  }

  void parse_scope(std::uint32_t parent, unsigned depth) {
    tokens_.check_depth(depth);
    tokens_.expect("{");
    const auto scope = static_cast<std::uint32_t>(function_.scopes.size());
    function_.scopes.push_back({.parent = parent});
    while (!tokens_.at("}")) {
      if (tokens_.at("{")) {
        parse_scope(scope, depth + 1);
      } else if (tokens_.at(Token::Kind::kDotted)) {
        parse_directive(scope);
      } else if (tokens_.at(Token::Kind::kName) && tokens_.peek_second().text == ":") {
        parse_label(scope);
      } else if (!tokens_.accept(";")) {
        parse_statement(scope);
      }
    }
    function_.last_line = tokens_.take().line;
  }

  void parse_directive(std::uint32_t scope) {
    if (tokens_.accept(".loc")) {
      parse_location();
      return;
    }
    if (skip_pragma(tokens_)) {
      return;
    }
    const bool is_external = declarations_.parse_linkage();
    if (!declarations_.at_variables()) {
      tokens_.expected("an instruction, a declaration or \"}\"");
    }
    for (Variable& variable : declarations_.parse_variables(is_external)) {
      function_.variables.push_back(std::move(variable));
      declare_variable(scope, static_cast<std::uint32_t>(function_.variables.size() - 1));
    }
  }

  std::pair<std::uint32_t, std::uint32_t> parse_place() {
    constexpr std::uint32_t kMost = std::numeric_limits<std::uint32_t>::max();
    const auto file = static_cast<std::uint32_t>(parse_count(tokens_, "a file's number", 0, kMost));
    const auto line = static_cast<std::uint32_t>(parse_count(tokens_, "a line", 0, kMost));
    parse_count(tokens_, "a column", 0, kMost);
    return {file, line};
  }

  void parse_location() {
    origin_ = parse_place();
    if (tokens_.accept(",")) {
      tokens_.expect("function_name");
      tokens_.expect(tokens_.at(Token::Kind::kDotted) ? Token::Kind::kDotted : Token::Kind::kName, "a label");
      if (tokens_.accept("+")) {
        parse_integer(tokens_);
      }
      tokens_.expect(",");
      tokens_.expect("inlined_at");
      parse_place();
    }
  }

  void parse_label(std::uint32_t scope) {
    const Token name = tokens_.take();
    tokens_.take();
    Label label{.position = position()};
    if (tokens_.at(".branchtargets") || tokens_.at(".calltargets")) {
      label.kind = tokens_.take().text == ".calltargets" ? Label::Kind::kCallTargets : Label::Kind::kBranchTargets;
      do {
        label.targets.push_back(tokens_.expect(Token::Kind::kName, "a name"));
      } while (tokens_.accept(","));
      tokens_.expect(";");
    } else if (tokens_.accept(".callprototype")) {
      label.kind = Label::Kind::kPrototype;
      declarations_.parse_parameters();
      tokens_.expect("_");
      declarations_.parse_parameters();
      while (skip_call_hint(tokens_)) {
      }
      tokens_.expect(";");
    }
    const auto index = static_cast<std::uint32_t>(function_.labels.size());
    declare(function_.scopes[scope].names, name.text, {.is_label = true, .index = index}, name.line);
    function_.labels.push_back(std::move(label));
  }

  void parse_statement(std::uint32_t scope) {
    const Token first = tokens_.peek();
    Statement statement{
        .line = first.line, .scope = scope, .origin_file = origin_.first, .origin_line = origin_.second};
    if (tokens_.accept("@")) {
      const bool inverted = tokens_.accept("!");
      statement.guard = Term{
          .kind = Term::Kind::kName, .inverted = inverted, .name = tokens_.expect(Token::Kind::kName, "a predicate")};
    }
    statement.words.push_back(tokens_.expect(Token::Kind::kName, "an instruction or \"}\""));
    while (tokens_.at(Token::Kind::kDotted) && statement.words.size() <= kMostModifiers) {
      statement.words.push_back(tokens_.take().text.substr(1));
    }
    if (!tokens_.at(";")) {
      do {
        statement.operands.push_back(parse_operand(statement.words[0] == "call"));
      } while (statement.operands.size() < kMostOperands && tokens_.accept(","));
    }
    if (!tokens_.at(";")) {
      refuse_at(tokens_.file(), statement.line,
                fmt::format("expected \";\" at the end of this {}, but found {}", cited(statement.mnemonic()),
                            tokens_.at(Token::Kind::kEnd) ? "the end of the file" : cited(tokens_.peek().text)));
    }
    statement.text = std::string_view(first.text.begin(), tokens_.take().text.end());
    function_.statements.push_back(std::move(statement));
  }

  Term parse_operand(bool in_call) {
    if (in_call && tokens_.accept("(")) {
      return tokens_.accept(")") ? Term{.kind = Term::Kind::kList} : parse_group(Term::Kind::kList, ")");
    }
    if (tokens_.accept("[")) {
      Term brackets = parse_group(Term::Kind::kBrackets, "]");
      tokens_.accept(".unified");
      return brackets;
    }
    Term term = tokens_.accept("{") ? parse_group(Term::Kind::kBraces, "}") : parse_scalar();
    if (!tokens_.accept("|")) {
      return term;
    }
    return {.kind = Term::Kind::kPair, .parts = {std::move(term), parse_scalar()}};
  }

  Term parse_group(Term::Kind kind, std::string_view close) {
    Term group{.kind = kind};
    do {
      if (group.parts.size() == kMostTerms) {
        tokens_.refuse(fmt::format("an operand may have at most {} elements", kMostTerms));
      }
      const bool nested = kind == Term::Kind::kBrackets && tokens_.accept("{");
      group.parts.push_back(nested ? parse_group(Term::Kind::kBraces, "}") : parse_scalar());
    } while (tokens_.accept(","));
    tokens_.expect(close);
    return group;
  }

  Term parse_scalar() {
    if (tokens_.accept("_")) {
      return {.kind = Term::Kind::kSink};
    }
    const bool is_marked = tokens_.at("!") || tokens_.at("-");
    const Token head = is_marked ? tokens_.peek_second() : tokens_.peek();
    if (head.kind != Token::Kind::kName || head.text == "WARP_SZ") {
      if (head.kind != Token::Kind::kNumber && head.text.find_first_of("(+-~!W") != 0) {
        tokens_.expected("an operand");
      }
      return {.number = parse_expression(tokens_)};
    }
    Term term{.kind = Term::Kind::kName, .inverted = tokens_.at("!"), .negative = tokens_.at("-"), .name = head.text};
    if (is_marked) {
      tokens_.take();
    }
    tokens_.take();
    if (tokens_.at(Token::Kind::kDotted)) {
      term.selector = tokens_.take().text.substr(1);
    }
    term.indexed = tokens_.accept("[");
    if (term.indexed || tokens_.at("+") || tokens_.at("-")) {
      term.number.bits = static_cast<std::uint64_t>(parse_integer(tokens_));
    }
    if (term.indexed) {
      tokens_.expect("]");
    }
    return term;
  }

  Tokens& tokens_;
  Declarations& declarations_;
  Function& function_;
  std::pair<std::uint32_t, std::uint32_t> origin_{};
};

}  // namespace

void parse_body(Tokens& tokens, Declarations& declarations, Function& function) {
  BodyParser(tokens, declarations, function).parse();
}

bool skip_pragma(Tokens& tokens) {
  if (!tokens.accept(".pragma")) {
    return false;
  }
  do {
    tokens.expect(Token::Kind::kString, "a string");
  } while (tokens.accept(","));
  tokens.expect(";");
  return true;
}

bool skip_call_hint(Tokens& tokens) {
  if (tokens.accept(".abi_preserve") || tokens.accept(".abi_preserve_control")) {
    parse_integer(tokens);
    return true;
  }
  return tokens.accept(".noreturn");
}

}  // namespace systole::ptx::syntax
