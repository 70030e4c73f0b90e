#pragma once

#include <optional>
#include <set>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/passes/rewrite.hpp>

namespace systole::compiler {

/// The element of a value that each index of the space reads.
struct Traced {
  Value value{};
  Strides at{};

  bool operator==(const Traced&) const = default;
};

/// The indices of what may be an attention, and how to follow them back through a graph. The axes are the second
/// product's own, then the keys, then the first product's summed axis.
class AttentionSpace {
 public:
  AttentionSpace(const Rewriting& rewriting, Value second_product);

  const Shape& shape() const { return space_; }
  std::size_t key_axis() const { return space_.size() - 2; }
  const Node& node_of(const Traced& x) const { return graph_[x.value]; }

  /// With `inner`, also past conversions between floats, and notes what it passes.
  Traced past_views(Traced x, std::set<Value>* inner = nullptr);

  bool is(const Traced& x, ScalarOp op) const { return node_of(x).kind == NodeKind::kMap && node_of(x).op == op; }
  Traced operand(const Traced& x, std::size_t index) const { return {node_of(x).operands[index], x.at}; }
  std::optional<double> constant(const Traced& x) const { return rewriting_.builder.known(rewriting_(x.value)); }

  /// With no step along axes of one element, so that equal accesses compare equal.
  Strides tidy(Strides at) const;

 protected:
  std::optional<Strides> composed(const Strides& at, const Shape& shape, const Strides& layout);

  const Rewriting& rewriting_;
  const Graph& graph_;
  Shape space_;
  std::optional<Split> split_;  ///< The first that would have let an index be followed further.
};

}  // namespace systole::compiler
