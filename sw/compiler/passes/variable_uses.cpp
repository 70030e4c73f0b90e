#include <algorithm>
#include <systole/compiler/passes/variable_uses.hpp>

namespace systole::compiler {

VariableUses::VariableUses(const Graph& graph) : next_break_(graph.nodes.size() + 1, SIZE_MAX) {
  std::vector<std::size_t> ends;
  for (std::size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    next_break_[index] = node.kind == NodeKind::kBreakUnless ? index : next_break_[index + 1];
    if (node.kind == NodeKind::kEnd) {
      ends.push_back(index);
    } else if (node.kind == NodeKind::kLoop || node.kind == NodeKind::kIf) {
      next_break_[index] = next_break_[ends.back()];
      ends.pop_back();
    } else if (node.kind == NodeKind::kRead) {
      reads_.emplace(node.index, index);
    }
    for (std::uint32_t i = 0; node.kind == NodeKind::kAssign && i < node.operands.size(); ++i) {
      assignments_.emplace(node.index + i, index);
    }
  }
}

bool VariableUses::is_wanted_after(std::uint32_t variable, std::size_t node) const {
  const auto next = [&](const Uses& uses) {
    const auto found = uses.upper_bound({variable, node});
    return found != uses.end() && found->first == variable ? found->second : SIZE_MAX;
  };
  return std::min(next(reads_), next_break_[node + 1]) < next(assignments_);
}

}  // namespace systole::compiler
