#include <systole/compiler/passes/attention_space.hpp>

namespace systole::compiler {

AttentionSpace::AttentionSpace(const Rewriting& rewriting, Value second_product)
    : rewriting_(rewriting), graph_(rewriting.old), space_(graph_[second_product].shape) {
  space_.insert(space_.end(), {graph_[graph_[second_product].operands[0]].shape.back(), 1});
}

std::optional<Strides> AttentionSpace::composed(const Strides& at, const Shape& shape, const Strides& layout) {
  Composed result = compose(space_, at, shape, layout);
  if (result.split && result.split->axis < key_axis()) {
    split_ = split_.value_or(*result.split);
  }
  return std::move(result.strides);
}

Traced AttentionSpace::past_views(Traced x, std::set<Value>* inner) {
  for (;; x.value = node_of(x).operands[0]) {
    const Node& node = node_of(x);
    if (inner != nullptr) {
      inner->insert(x.value);
    }
    if (auto at = is_fixed_view(node) ? composed(x.at, node.shape, node.strides) : std::nullopt) {
      x.at = std::move(*at);
    } else if (inner == nullptr || !is(x, ScalarOp::kConvert) || !hal::is_float(graph_[node.operands[0]].type)) {
      return x;
    }
  }
}

Strides AttentionSpace::tidy(Strides at) const {
  for (std::size_t axis = 0; axis < space_.size(); ++axis) {
    at.steps[axis] = space_[axis] == 1 ? 0 : at.steps[axis];
  }
  return at;
}

}  // namespace systole::compiler
