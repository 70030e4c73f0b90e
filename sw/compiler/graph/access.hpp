#pragma once

#include <optional>
#include <span>
#include <systole/compiler/graph/graph.hpp>
#include <vector>

// Following an index through views.
namespace systole::compiler {

/// Makes two axes of one, the second with `inner` elements.
struct Split {
  std::size_t axis = 0;
  std::uint64_t inner = 1;

  void apply(Shape& shape) const;
  void apply(Strides& strides) const;
};

/// Strides; or a split after which there may be some; or neither.
struct Composed {
  std::optional<Strides> strides{};
  std::optional<Split> split{};
};

/// `access` takes each index of `space` to an element of a dense tensor of `shape`, whose elements lie at `layout`.
/// Gives the two as one.
Composed compose(const Shape& space, const Strides& access, const Shape& shape, const Strides& layout);

/// The same, but no axis of `space` may run across two of `shape`.
Composed compose_by_axis(const Shape& space, const Strides& access, const Shape& shape, const Strides& layout);

/// Drops axes of size 1, and joins neighbours that all the strides run across evenly. `groups` has the number of axes
/// in each run within which axes may join; each is left with at least one.
void coalesce(Shape& shape, std::span<std::size_t> groups, std::span<Strides* const> all);

/// Keeps those axes, in that order.
template <class T>
std::vector<T> picked(const std::vector<T>& items, std::span<const std::size_t> axes) {
  std::vector<T> result;
  result.reserve(axes.size());
  for (const std::size_t axis : axes) {
    result.push_back(items[axis]);
  }
  return result;
}

/// `count` of them, from `first` on.
Axes axes_from(std::size_t first, std::size_t count);

/// first, first + 1, ..., end - 1.
inline Axes axes_between(std::size_t first, std::size_t end) { return axes_from(first, end - first); }

/// The axes of that many that are in neither list, in order.
Axes axes_besides(std::size_t rank, const Axes& some, const Axes& more = {});

template <class T>
std::vector<T> end_to_end(std::vector<T> first, const std::vector<T>& second, const std::vector<T>& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

/// Of the sizes from one axis up to another.
std::uint64_t elements_between(const Shape& shape, std::size_t from, std::size_t to);

/// A view with no shift.
bool is_fixed_view(const Node& node);

/// What x is a mere reshape of, or x.
Value unreshaped(const Graph& graph, Value x);

/// How often each node is an output or an operand of a node that matters. Control nodes count once.
std::vector<std::uint32_t> count_uses(const Graph& graph);

constexpr std::size_t index_of(Value value) { return static_cast<std::size_t>(value); }

}  // namespace systole::compiler
