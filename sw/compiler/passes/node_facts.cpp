#include <systole/compiler/passes/fuser.hpp>

namespace systole::compiler {

NodeFacts::NodeFacts(const Graph& its_graph, const PlanOptions& its_options)
    : graph(its_graph),
      options(its_options),
      uses_(count_uses(graph)),
      stretch_(uses_.size()),
      formula_(uses_.size()),
      stored_(uses_.size()) {
  constexpr std::uint32_t kLongestFormula = 12;
  std::uint32_t stretch = 0;
  for (std::size_t index = 0; index < uses_.size(); ++index) {
    const Node& node = graph.nodes[index];
    stretch_[index] = stretch += node.kind >= NodeKind::kAssign ? 1 : 0;
    const bool quick = node.op != ScalarOp::kDiv && node.op != ScalarOp::kRem && node.op < ScalarOp::kSqrt;
    if ((node.kind >= NodeKind::kScalar && node.kind <= NodeKind::kRank) || is_fixed_view(node) ||
        (node.kind == NodeKind::kMap && quick && options.fusion)) {
      std::uint32_t length = node.kind == NodeKind::kView ? 0 : 1;
      for (const Value operand : node.operands) {
        length += formula_length(operand).value_or(kLongestFormula + 1);
      }
      formula_[index] = length <= kLongestFormula ? std::optional(length) : std::nullopt;
    }
  }
}

BufferId NodeFacts::store(Value x) {
  const std::size_t index = index_of(unreshaped(graph, x));
  stored_[index] = true;
  return static_cast<BufferId>(index);
}

}  // namespace systole::compiler
