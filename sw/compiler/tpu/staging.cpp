#include <algorithm>
#include <cstdlib>
#include <systole/compiler/tpu/staging.hpp>

namespace systole::compiler::tpu {
namespace {

/// A tile whose axes lie in the order of the place's, and run the same way.
Place tile_like(Emitter& emitter, const Place& place, const Shape& shape) {
  const Axes order = place.order(shape);
  Place tile = emitter.tile(place.type, picked(shape, order)).spread(order, shape.size());
  for (const std::size_t axis : order) {
    if (place.steps[axis] < 0) {
      tile.flip(axis, shape[axis]);
    }
  }
  return tile;
}

/// What to fetch for a place, as a few even runs. Windows that overlap become one, and so do short runs with short
/// gaps.
struct Cover {
  Shape shape{1};  ///< The innermost axis first.
  Steps steps;
  Axes holders;  ///< For each axis of the place, the one here that it lies along.

  Cover(const Place& place, const Shape& size) : steps{place.element()}, holders(size.size()) {
    constexpr std::int64_t kShortRun = 32;
    constexpr std::int64_t kMostWaste = 4;
    const Axes order = place.order(size);
    bool has_gaps = false;
    for (std::size_t i = order.size(); i-- > 0;) {
      const std::int64_t step = std::abs(place.steps[order[i]]);
      const std::int64_t reach = steps.back() * as_signed(shape.back());
      const bool bridges = !has_gaps && reach < kShortRun && step > reach && step <= kMostWaste * reach;
      has_gaps = has_gaps || bridges;
      if (step % steps.back() != 0 || (step > reach && !bridges)) {
        shape.push_back(1);
        steps.push_back(step);
      }
      shape.back() += (size[order[i]] - 1) * as_unsigned(step / steps.back());
      holders[order[i]] = shape.size() - 1;
    }
  }
};

}  // namespace

Place fetched(Emitter& emitter, const Place& place, const Shape& shape) {
  if (place.in_vmem() && !place.shift) {
    return place;
  }
  const Cover cover(place, shape);
  const Shape runs(cover.shape.rbegin(), cover.shape.rend());
  const Place tile = emitter.tile(place.type, runs);
  emitter.copy(
      {place.bounds(shape).first, place.type, {cover.steps.rbegin(), cover.steps.rend()}, place.home, place.shift},
      tile, runs);
  Place result{tile.address, tile.type, Steps(shape.size()), tile.home};
  for (const std::size_t axis : place.order(shape)) {
    const std::size_t holder = cover.holders[axis];
    result.steps[axis] = std::abs(place.steps[axis]) / cover.steps[holder] * tile.steps[runs.size() - 1 - holder];
    if (place.steps[axis] < 0) {
      result.flip(axis, shape[axis]);
    }
  }
  return result;
}

Place arranged(Emitter& emitter, Place place, const Shape& shape) {
  // Turning an axis round takes a command for each index, so the axes are turned one at a time.
  Axes backward = place.order(shape);
  std::erase_if(backward, [&](std::size_t axis) { return place.steps[axis] > 0; });
  do {
    backward.resize(std::max<std::size_t>(backward.size(), 1) - 1);
    Place tile = emitter.tile(place.type, shape);
    for (const std::size_t axis : backward) {
      tile.flip(axis, shape[axis]);
    }
    emitter.copy(place, tile, shape);
    place = std::move(tile);
  } while (!backward.empty());
  return place;
}

void store(Emitter& emitter, const Place& tile, const Place& to, const Shape& shape) {
  const Axes order = to.order(shape);
  if (to.in_vmem() || order.empty() || to.steps[order.back()] != to.element() ||
      tile.steps[order.back()] == to.element()) {
    emitter.copy(tile, to, shape);
    return;
  }
  const Place turned = tile_like(emitter, to, shape);
  emitter.copy(tile, turned, shape);
  emitter.copy(turned, to, shape);
}

}  // namespace systole::compiler::tpu
