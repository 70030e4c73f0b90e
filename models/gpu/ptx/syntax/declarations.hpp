#pragma once

#include <systole/ptx/syntax/module.hpp>
#include <systole/ptx/syntax/tokens.hpp>
#include <vector>

namespace systole::ptx::syntax {

/// Reads declarations, and holds the initial values of a whole module to a limit.
class Declarations {
 public:
  explicit Declarations(Tokens& tokens) : tokens_(tokens) {}

  /// Takes .extern, .visible, .weak and .common, and says whether .extern was among them.
  bool parse_linkage();

  bool at_variables() const;

  /// Up to and including the semicolon.
  std::vector<Variable> parse_variables(bool is_external);

  /// A list in parentheses, or nothing if none follows.
  std::vector<Variable> parse_parameters();

  /// Takes .attribute(...), whose contents make no difference to one device.
  bool skip_attribute();

 private:
  Variable parse_kind();
  std::uint32_t parse_alignment();
  std::vector<std::uint64_t> parse_declarator(Variable& variable);
  void parse_initialiser(Variable& variable, std::vector<std::uint64_t> extents);
  std::uint64_t parse_values(Variable& variable, const std::vector<std::uint64_t>& extents, unsigned depth,
                             std::uint64_t first);
  void parse_value(Variable& variable, std::uint64_t index);
  Relocation parse_address();

  Tokens& tokens_;
  std::uint64_t initial_bytes_ = 0;
};

}  // namespace systole::ptx::syntax
