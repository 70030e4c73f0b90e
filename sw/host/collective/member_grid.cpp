#include <algorithm>
#include <array>
#include <cmath>
#include <systole/hal/kernels/collective_arguments.hpp>
#include <systole/host/collective/member_grid.hpp>
#include <utility>

namespace systole {
namespace {

/// A bit for each axis along which two ranks differ.
unsigned axes_between(const hal::Torus& shape, std::uint32_t one, std::uint32_t other) {
  unsigned axes = 0;
  for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
    axes |= shape.coordinates(one).at[axis] != shape.coordinates(other).at[axis] ? 1U << axis : 0U;
  }
  return axes;
}

/// How many of the ranks make a line that the others repeat; all of them if there is no such line.
std::size_t first_line(const hal::Torus& shape, const std::vector<std::uint32_t>& ranks) {
  const unsigned along = axes_between(shape, ranks[0], ranks[1]);
  std::size_t length = 2;
  while (length < ranks.size() && axes_between(shape, ranks[0], ranks[length]) == along) {
    ++length;
  }
  bool repeats = (along & (along - 1)) == 0 && ranks.size() % length == 0;
  for (std::size_t i = length; repeats && i < ranks.size(); ++i) {
    repeats = ranks[i] - ranks[i - i % length] == ranks[i % length] - ranks[0];
  }
  return repeats ? length : ranks.size();
}

MemberAxis ring_along(const hal::Torus& shape, std::span<const std::uint32_t> line, bool folded) {
  MemberAxis axis{.size = static_cast<std::uint32_t>(line.size()), .hops = 0, .folded = folded};
  const auto at = [&](std::uint32_t turn) {
    return line[folded ? hal::FoldedRing{axis.size}.position_at(turn) : turn];
  };
  for (std::uint32_t i = 0; i < axis.size; ++i) {
    const double hops = hops_between(shape, at(i), at((i + 1) % axis.size));
    axis.hops += hops;
    axis.longest = std::max(axis.longest, hops);
    axis.farthest = std::max<double>(axis.farthest, hops_between(shape, line[0], line[i]));
  }
  axis.hops /= axis.size;
  axis.load = axis.size == 2 ? 2 * axis.hops : std::ceil(axis.hops);
  return axis;
}

MemberAxis axis_along(const hal::Torus& shape, std::span<const std::uint32_t> line) {
  return std::ranges::min(ring_along(shape, line, false), ring_along(shape, line, true), {},
                          [](const MemberAxis& axis) { return std::pair(axis.load, axis.longest); });
}

}  // namespace

unsigned hops_between(const hal::Torus& shape, std::uint32_t from, std::uint32_t to) {
  unsigned hops = 0;
  for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
    const std::uint32_t one = shape.coordinates(from).at[axis];
    const std::uint32_t other = shape.coordinates(to).at[axis];
    const std::uint32_t apart = std::max(one, other) - std::min(one, other);
    hops += shape.is_ring(axis) ? std::min(apart, shape.size[axis] - apart) : apart;
  }
  return hops;
}

std::vector<MemberAxis> member_grid(const hal::Torus& shape, std::span<const std::uint32_t> ranks, unsigned most_axes) {
  std::vector<MemberAxis> axes;
  for (std::vector<std::uint32_t> starts(ranks.begin(), ranks.end()); starts.size() > 1;) {
    const std::size_t length = axes.size() + 1 < most_axes ? first_line(shape, starts) : starts.size();
    axes.push_back(axis_along(shape, std::span(starts).first(length)));
    for (std::size_t i = 0; i * length < starts.size(); ++i) {
      starts[i] = starts[i * length];
    }
    starts.resize(starts.size() / length);
  }
  return axes;
}

std::vector<std::uint32_t> tour_of(const hal::Torus& shape) {
  // Rows lie along one axis, if possible of even length. Each is a path that snakes through the other two.
  std::array<unsigned, hal::kAxes> axes{0, 1, 2};
  std::ranges::stable_sort(axes, {}, [&](unsigned axis) { return shape.size[axis] % 2; });
  const std::uint32_t rows = shape.size[axes[0]];
  const std::uint32_t inner = shape.size[axes[2]];
  const std::uint32_t cols = shape.count() / rows;
  std::vector<std::uint32_t> tour;
  const auto visit = [&](std::uint32_t row, std::uint32_t col) {
    hal::Coordinates where;
    where.at[axes[0]] = row;
    where.at[axes[1]] = col / inner;
    where.at[axes[2]] = col / inner % 2 == 0 ? col % inner : inner - 1 - col % inner;
    tour.push_back(shape.place_at(where));
  };
  // With an even number of rows, the first column is left free for the way back.
  const std::uint32_t spared = rows % 2 == 0 && cols > 1 ? 1 : 0;
  for (std::uint32_t row = 0; row < rows; ++row) {
    for (std::uint32_t i = spared; i < cols; ++i) {
      visit(row, row % 2 == 0 ? i : cols - 1 + spared - i);
    }
  }
  for (std::uint32_t row = rows * spared; row-- > 0;) {
    visit(row, 0);
  }
  return tour;
}

}  // namespace systole
