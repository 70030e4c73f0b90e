#pragma once

#include <optional>
#include <span>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/graph/builder.hpp>
#include <systole/compiler/plan/plan.hpp>
#include <vector>

namespace systole::compiler {

/// What fusion needs to know of every node. Steps are made from the last node to the first, and until buffers are
/// assigned, a BufferId is the node whose value it holds.
class NodeFacts {
 public:
  NodeFacts(const Graph& its_graph, const PlanOptions& its_options);

  const Graph& graph;
  const PlanOptions& options;

  std::uint32_t uses(Value x) const { return uses_[index_of(x)]; }

  /// Whether no loop or branch starts or ends between them.
  bool run_together(Value x, Value y) const { return stretch_[index_of(x)] == stretch_[index_of(y)]; }

  /// The instructions that make it from indices and constants alone, if a few do.
  std::optional<std::uint32_t> formula_length(Value x) const { return formula_[index_of(x)]; }

  bool is_stored(Value x) const { return stored_[index_of(x)]; }

  /// Some step needs x in memory, densely.
  BufferId store(Value x);

 private:
  std::vector<std::uint32_t> uses_;
  std::vector<std::uint32_t> stretch_;
  std::vector<std::optional<std::uint32_t>> formula_;
  std::vector<bool> stored_;
};

/// As much of the work behind some values as one step can do.
struct Fusion {
  Shape shape;  ///< The values' own, with axes split, and reduced axes added.
  std::size_t reduced = 0;
  Strides out;
  Expression expression{};
  std::vector<std::uint32_t> results{};  ///< The instruction for each value.
  std::optional<Value> product{};  ///< The kDot or kAttention of its kProduct. The axes are then in that one's order.
  std::uint64_t flops = 0;         ///< Of its reductions.
};

/// For the step of node `step`, which stores `value` at `out`. That is the node itself, or its patch.
Fusion fuse(NodeFacts& facts, Value step, Value value, const Strides& out);

/// For operands of one shape, whose axes must stay as they are. It takes in no reduction and no product.
Fusion fuse_operands(NodeFacts& facts, Value step, std::span<const Value> values);

/// Every Strides in it.
std::vector<Strides*> strides_in(Expression& expression);

}  // namespace systole::compiler
