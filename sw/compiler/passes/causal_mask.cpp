#include <algorithm>
#include <cstdlib>
#include <systole/compiler/passes/causal_mask.hpp>

namespace systole::compiler {
namespace {

/// Reads a mask's expression as inequalities.
class MaskReader {
 public:
  explicit MaskReader(AttentionSpace& space) : space_(space) {}

  /// Adds linear functions of the index, none of which is negative just where "x is not 0" is `wanted`, if it can.
  bool add_margins(Traced x, bool wanted, std::vector<Strides>& margins, unsigned depth = 0) {
    constexpr unsigned kDeepest = 8;
    x = space_.past_views(x);
    const Node& node = space_.node_of(x);
    if (const auto number = space_.constant(x)) {
      return (*number != 0) == wanted;
    }
    if (node.kind != NodeKind::kMap || depth == kDeepest) {
      return false;
    }
    const auto add = [&](std::size_t index, bool value) {
      return add_margins(space_.operand(x, index), value, margins, depth + 1);
    };
    const auto known = [&](std::size_t index) { return space_.constant(space_.operand(x, index)); };
    switch (node.op) {
      case ScalarOp::kLt:
      case ScalarOp::kLe:
        if (auto margin = combined(space_.operand(x, wanted ? 1 : 0), space_.operand(x, wanted ? 0 : 1), -1, 0)) {
          margin->offset -= (node.op == ScalarOp::kLt) == wanted ? 1 : 0;
          margins.push_back(std::move(*margin));
          return true;
        }
        return false;
      case ScalarOp::kAnd:
      case ScalarOp::kOr:
        return node.type == DataType::kBool && (node.op == ScalarOp::kAnd) == wanted && add(0, wanted) &&
               add(1, wanted);
      case ScalarOp::kXor:
        return node.type == DataType::kBool && known(1) == 1 && add(0, !wanted);
      case ScalarOp::kEq:
      case ScalarOp::kNe:
        return known(1) == 0 && add(0, wanted == (node.op == ScalarOp::kNe));
      case ScalarOp::kConvert:
        return (node.type == DataType::kBool || space_.node_of(space_.operand(x, 0)).type == DataType::kBool) &&
               add(0, wanted);
      case ScalarOp::kSelect:
        for (const std::size_t side : {1U, 2U}) {
          if (const auto other = known(3 - side); other && (*other != 0) != wanted) {
            return add(0, side == 1) && add(side, wanted);
          }
        }
        return false;
      default:
        return false;
    }
  }

 private:
  /// An integer as a linear function of the index.
  std::optional<Strides> linear(Traced x, unsigned depth = 0) {
    x = space_.past_views(x);
    const Node& node = space_.node_of(x);
    if (node.type != DataType::kI32 || depth > 4) {
      return std::nullopt;
    }
    if (const auto number = space_.constant(x)) {
      return Strides{static_cast<std::int64_t>(*number), std::vector<std::int64_t>(space_.shape().size())};
    }
    if (space_.is(x, ScalarOp::kAdd) || space_.is(x, ScalarOp::kSub)) {
      return combined(space_.operand(x, 0), space_.operand(x, 1), node.op == ScalarOp::kAdd ? 1 : -1, depth + 1);
    }
    return node.kind == NodeKind::kIota ? std::optional(x.at) : std::nullopt;
  }

  std::optional<Strides> combined(const Traced& x, const Traced& y, std::int64_t sign, unsigned depth) {
    auto sum = linear(x, depth);
    const auto term = linear(y, depth);
    if (!sum || !term) {
      return std::nullopt;
    }
    sum->offset += sign * term->offset;
    for (std::size_t axis = 0; axis < space_.shape().size(); ++axis) {
      sum->steps[axis] += sign * term->steps[axis];
    }
    return space_.tidy(*sum);
  }

  AttentionSpace& space_;
};

}  // namespace

std::optional<CausalMask> as_causal_mask(AttentionSpace& space, const Traced& mask, bool shows) {
  std::vector<Strides> margins;
  if (!MaskReader(space).add_margins(mask, shows, margins)) {
    return std::nullopt;
  }
  std::optional<std::size_t> axis;
  std::optional<std::int64_t> ahead;
  std::optional<std::int64_t> behind;
  for (const Strides& margin : margins) {
    const std::int64_t sign = margin.steps[space.key_axis()];
    const auto own = static_cast<std::size_t>(std::ranges::find(margin.steps, -sign) - margin.steps.begin());
    if (std::abs(sign) != 1 || own >= space.key_axis() || own != axis.value_or(own) ||
        std::ranges::count(margin.steps, 0) + 2 != std::ssize(space.shape())) {
      return std::nullopt;
    }
    axis = own;
    std::optional<std::int64_t>& reach = sign < 0 ? ahead : behind;
    reach = std::min(margin.offset, reach.value_or(margin.offset));
  }
  if (!axis || !ahead || *ahead < 0) {
    return std::nullopt;
  }
  CausalMask found{*axis, static_cast<std::uint64_t>(*ahead), std::nullopt};
  if (const auto queries = static_cast<std::int64_t>(space.shape()[*axis]); behind && *behind < queries - 1) {
    if (*ahead + *behind < 0 || queries - *behind > static_cast<std::int64_t>(space.shape()[space.key_axis()])) {
      return std::nullopt;
    }
    found.window = static_cast<std::uint64_t>(*ahead + *behind + 1);
  }
  return found;
}

}  // namespace systole::compiler
