#pragma once

#include <functional>
#include <string>
#include <systole/compiler/stablehlo/lowering/lowering.hpp>
#include <vector>

// How each operation becomes nodes of a graph, family by family.
namespace systole::compiler::stablehlo {

/// One operation, about to be lowered.
struct Call {
  Lowering& lowering;
  Builder& builder;
  const Operation& operation;
  const Attribute& attributes;
  Arrays operands;
  Element element;  ///< Of its first result.
  Shape shape;      ///< Likewise, on one chip.

  Shape shape_of(std::size_t operand) const { return builder.shape(operands[operand].low); }

  /// Throws InputError if there is none.
  const Region& region(std::size_t index) const;

  /// Some of the operands, which must have one shape.
  Arrays alike(std::size_t first, std::size_t count) const;
};

struct Rule {
  enum class Kind : std::uint8_t {
    kWhole,        ///< It needs whole operands.
    kElementwise,  ///< It may work on blocks, or on arrays where scalars are declared.
    kPassing,      ///< It takes its operands as they are.
  };

  static constexpr int kOneOrMore = -1;
  static constexpr int kAnyNumber = -2;

  std::string name;  ///< A custom call's is its target, after an @.
  int operands = 0;
  std::function<Arrays(const Call&)> lower;
  Kind kind = Kind::kWhole;

  bool takes(std::size_t count) const {
    return operands == kAnyNumber || (operands == kOneOrMore ? count > 0 : count == static_cast<std::size_t>(operands));
  }
};

using Rules = std::vector<Rule>;

Rules elementwise_rules();
Rules shape_rules();
Rules product_rules();
Rules reduction_rules();
Rules window_rules();
Rules sorting_rules();
Rules indexing_rules();
Rules control_rules();
Rules collective_rules();

/// Null if it is not supported.
const Rule* rule_for(const Operation& operation);

/// Whether a rule may exist for an operation of that name.
bool is_known_operation(std::string_view name);

}  // namespace systole::compiler::stablehlo
