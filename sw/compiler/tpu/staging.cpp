#include <algorithm>
#include <systole/compiler/tpu/staging.hpp>

namespace systole::compiler::tpu {
namespace {

/// A tile whose axes lie in the order of the place's, and run the same way.
Place tile_like(Emitter& emitter, const Place& place, const Shape& shape) {
  const AxisList order = place.order(shape);
  Place tile = emitter.tile(place.type, picked(shape, order)).spread(order, shape.size());
  for (const std::size_t axis : order) {
    if (place.steps[axis] < 0) {
      tile.flip(axis, shape[axis]);
    }
  }
  return tile;
}

/// Windows that overlap, and short runs with short gaps, are cheaper to fetch with all that lies between them.
bool is_cheaper_whole(const Place& place, const Shape& shape) {
  constexpr std::uint64_t kShortRun = 32;
  constexpr std::uint64_t kMostWaste = 4;
  const auto [low, high] = place.bounds(shape);
  const std::uint64_t bytes = dense_size(place.type, place.extent(shape)).count();
  const AxisList order = place.order(shape);
  std::uint64_t run = hal::size_of(place.type);
  for (std::size_t i = order.size(); i-- > 0 && as_unsigned(std::abs(place.steps[order[i]])) == run;) {
    run *= shape[order[i]];
  }
  return high - low < bytes || (run < kShortRun && high - low > bytes && high - low <= kMostWaste * bytes);
}

}  // namespace

Place fetched(Emitter& emitter, const Place& place, const Shape& shape) {
  if (place.in_vmem() && !place.shift) {
    return place;
  }
  if (!is_cheaper_whole(place, shape)) {
    Place tile = tile_like(emitter, place, shape);
    emitter.copy(place, tile, shape);
    return tile;
  }
  const auto [low, high] = place.bounds(shape);
  const Shape span{(high - low) / hal::size_of(place.type)};
  Place tile = emitter.tile(place.type, span);
  emitter.copy({low, place.type, {place.element()}, place.home, place.shift}, tile, span);
  tile.address += place.address - low;
  tile.steps = place.steps;
  return tile;
}

Place arranged(Emitter& emitter, Place place, const Shape& shape) {
  // Turning an axis round takes a command for each index, so the axes are turned one at a time.
  AxisList backward = place.order(shape);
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
  const AxisList order = to.order(shape);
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
