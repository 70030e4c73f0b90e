#pragma once

#include <set>
#include <systole/compiler/graph/graph.hpp>
#include <utility>
#include <vector>

namespace systole::compiler {

/// Where a graph's variables are read and assigned.
class VariableUses {
 public:
  explicit VariableUses(const Graph& graph);

  /// Whether, after that node, the variable is read again, or its loop left, before it is next assigned.
  bool is_wanted_after(std::uint32_t variable, std::size_t node) const;

 private:
  using Uses = std::set<std::pair<std::uint32_t, std::size_t>>;  ///< Of a variable, at a node.

  Uses reads_;
  Uses assignments_;
  std::vector<std::size_t> next_break_;  ///< From each node on, outside any loop or branch that starts later.
};

}  // namespace systole::compiler
