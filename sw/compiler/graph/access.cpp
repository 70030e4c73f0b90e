#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <systole/compiler/graph/access.hpp>

namespace systole::compiler {
namespace {

/// The index in a shape of a flat position. The first axis takes what is left.
std::vector<std::int64_t> digits_of(std::int64_t flat, const Shape& shape) {
  std::vector<std::int64_t> digits(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    const auto size = static_cast<std::int64_t>(shape[axis]);
    digits[axis] = flat % size;
    flat /= size;
  }
  digits[0] = flat;
  return digits;
}

/// Where an axis that walks one axis of `shape` would carry into the one before.
std::optional<Split> split_at_carry(std::size_t axis, std::uint64_t size, const std::vector<std::int64_t>& digits,
                                    const Shape& shape) {
  const auto moves = [](std::int64_t digit) { return digit != 0; };
  const auto walked = static_cast<std::size_t>(std::ranges::find_if(digits, moves) - digits.begin());
  if (std::ranges::count_if(digits, moves) != 1 || walked == 0) {
    return std::nullopt;
  }
  const auto step = static_cast<std::uint64_t>(digits[walked]);
  const std::uint64_t inner = shape[walked] / step;
  return shape[walked] % step == 0 && size > inner && size % inner == 0 ? std::optional(Split{axis, inner})
                                                                        : std::nullopt;
}

std::int64_t place_of(const std::vector<std::int64_t>& digits, const Strides& layout) {
  std::int64_t place = 0;
  for (std::size_t axis = 0; axis < digits.size(); ++axis) {
    place += digits[axis] * layout.steps[axis];
  }
  return place;
}

}  // namespace

void Split::apply(Shape& shape) const {
  shape[axis] /= inner;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, inner);
}

void Split::apply(Strides& strides) const {
  const std::int64_t step = strides.steps[axis];
  strides.steps.insert(strides.steps.begin() + static_cast<std::ptrdiff_t>(axis),
                       step * static_cast<std::int64_t>(inner));
}

Composed compose_by_axis(const Shape& space, const Strides& access, const Shape& shape, const Strides& layout) {
  Strides result{layout.offset, std::vector<std::int64_t>(space.size())};
  if (shape.empty()) {
    return {result};
  }
  std::vector<std::int64_t> least = digits_of(access.offset, shape);
  std::vector<std::int64_t> most = least;
  result.offset += place_of(least, layout);
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (space[axis] <= 1) {
      continue;
    }
    const std::int64_t sign = access.steps[axis] < 0 ? -1 : 1;
    const std::vector<std::int64_t> digits = digits_of(std::abs(access.steps[axis]), shape);
    if (const auto split = split_at_carry(axis, space[axis], digits, shape)) {
      return {.split = split};
    }
    for (std::size_t digit = 0; digit < shape.size(); ++digit) {
      (sign < 0 ? least : most)[digit] += sign * digits[digit] * static_cast<std::int64_t>(space[axis] - 1);
    }
    result.steps[axis] = sign * place_of(digits, layout);
  }
  for (std::size_t digit = 0; digit < shape.size(); ++digit) {
    if (least[digit] < 0 || most[digit] >= static_cast<std::int64_t>(shape[digit])) {
      return {};
    }
  }
  return {result};
}

Composed compose(const Shape& space, const Strides& access, const Shape& shape, const Strides& layout) {
  Shape joined = shape;
  Strides joined_layout = layout;
  std::array groups{shape.size()};
  coalesce(joined, groups, std::array{&joined_layout});
  return compose_by_axis(space, access, joined, joined_layout);
}

void coalesce(Shape& shape, std::span<std::size_t> groups, std::span<Strides* const> all) {
  Shape sizes;
  std::vector<std::vector<std::int64_t>> steps(all.size());
  std::size_t axis = 0;
  for (std::size_t& group : groups) {
    const std::size_t first = sizes.size();
    sizes.push_back(1);
    for (auto& list : steps) {
      list.push_back(0);
    }
    for (const std::size_t end = axis + group; axis < end; ++axis) {
      if (shape[axis] == 1) {
        continue;
      }
      bool even = true;
      for (std::size_t i = 0; i < all.size(); ++i) {
        even = even && steps[i].back() == all[i]->steps[axis] * static_cast<std::int64_t>(shape[axis]);
      }
      if (!even && sizes.back() != 1) {
        sizes.push_back(1);
      }
      sizes.back() *= shape[axis];
      for (std::size_t i = 0; i < all.size(); ++i) {
        steps[i].resize(sizes.size());
        steps[i].back() = all[i]->steps[axis];
      }
    }
    group = sizes.size() - first;
  }
  shape = std::move(sizes);
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i]->steps = std::move(steps[i]);
  }
}

Axes axes_from(std::size_t first, std::size_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes axes_besides(std::size_t rank, const Axes& some, const Axes& more) {
  Axes others;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(some, axis) + std::ranges::count(more, axis) == 0) {
      others.push_back(axis);
    }
  }
  return others;
}

std::uint64_t elements_between(const Shape& shape, std::size_t from, std::size_t to) {
  std::uint64_t elements = 1;
  for (std::size_t axis = from; axis < to; ++axis) {
    elements *= shape[axis];
  }
  return elements;
}

bool is_fixed_view(const Node& node) { return node.kind == NodeKind::kView && node.operands.size() == 1; }

Value unreshaped(const Graph& graph, Value x) {
  while (is_fixed_view(graph[x]) && graph[x].strides.is_dense(graph[x].shape) &&
         element_count(graph[x].shape) == element_count(graph[graph[x].operands[0]].shape)) {
    x = graph[x].operands[0];
  }
  return x;
}

std::vector<std::uint32_t> count_uses(const Graph& graph) {
  std::vector<std::uint32_t> uses(graph.nodes.size());
  for (const Port& output : graph.outputs) {
    ++uses[index_of(output.value)];
  }
  for (std::size_t index = uses.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    uses[index] += node.kind >= NodeKind::kAssign ? 1 : 0;
    for (const Value operand : node.operands) {
      uses[index_of(operand)] += uses[index] > 0 ? 1 : 0;
    }
  }
  return uses;
}

}  // namespace systole::compiler
