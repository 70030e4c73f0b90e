#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/compiler/tpu/place.hpp>

namespace systole::compiler::tpu {

Place Place::dense(const Home& home, DataType type, const Shape& shape) {
  Place place{home.base, type, Steps(shape.size()), home};
  std::int64_t step = place.element();
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    place.steps[axis] = shape[axis] > 1 ? step : 0;
    step *= as_signed(shape[axis]);
  }
  return place;
}

Place Place::at(const Shape& start) const {
  Place place = *this;
  for (std::size_t axis = 0; axis < start.size(); ++axis) {
    place.address += start[axis] * as_unsigned(steps[axis]);
  }
  return place;
}

Place Place::along(const Axes& axes) const { return {address, type, picked(steps, axes), home, shift}; }

Place Place::spread(const Axes& axes, std::size_t rank) const {
  Place place{address, type, Steps(rank), home, shift};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    place.steps[axes[i]] = steps[i];
  }
  return place;
}

void Place::flip(std::size_t axis, std::uint64_t size) {
  address += (size - 1) * as_unsigned(steps[axis]);
  steps[axis] = -steps[axis];
}

Shape Place::extent(Shape shape) const {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = steps[axis] == 0 ? 1 : shape[axis];
  }
  return shape;
}

bool Place::varies(const Shape& shape, std::size_t first, std::size_t end) const {
  for (std::size_t axis = first; axis < end; ++axis) {
    if (shape[axis] > 1 && steps[axis] != 0) {
      return true;
    }
  }
  return false;
}

Axes Place::order(const Shape& shape) const {
  Axes axes = axes_between(0, shape.size());
  std::erase_if(axes, [&](std::size_t axis) { return !varies(shape, axis, axis + 1); });
  std::ranges::sort(axes, {}, [&](std::size_t axis) { return std::pair(-std::abs(steps[axis]), axis); });
  return axes;
}

std::pair<Address, Address> Place::bounds(const Shape& shape) const {
  std::pair<Address, Address> span{address, address + hal::size_of(type)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (steps[axis] < 0 ? span.first : span.second) += (shape[axis] - 1) * as_unsigned(steps[axis]);
  }
  return span;
}

Block Block::part(std::uint64_t row, std::uint64_t col, std::uint64_t its_rows, std::uint64_t its_cols) const {
  Block block{first, its_rows, its_cols, stride};
  block.first.address += row * stride + col * hal::size_of(first.type);
  return block;
}

std::optional<Block> matrix_of(const Place& place, const Shape& shape, std::size_t split) {
  Block block{{place.address, place.type, {}, place.home, place.shift}};
  for (std::size_t axis = shape.size(); axis-- > split;) {
    if (shape[axis] > 1 && place.steps[axis] != as_signed(block.cols) * place.element()) {
      return std::nullopt;
    }
    block.cols *= shape[axis];
  }
  block.stride = block.cols * hal::size_of(place.type);
  for (std::size_t axis = split; axis-- > 0;) {
    if (shape[axis] == 1) {
      continue;
    }
    block.stride = block.rows == 1 ? as_unsigned(place.steps[axis]) : block.stride;
    if (place.steps[axis] < 0 || as_unsigned(place.steps[axis]) != block.rows * block.stride) {
      return std::nullopt;
    }
    block.rows *= shape[axis];
  }
  return block;
}

std::optional<Block> block_of(const Place& place, const Shape& shape, std::size_t split) {
  std::optional<Block> block = place.in_vmem() && !place.shift ? matrix_of(place, shape, split) : std::nullopt;
  return block && block->stride <= std::numeric_limits<std::uint32_t>::max() ? block : std::nullopt;
}

std::optional<std::vector<Block>> blocks_of(const Place& place, const Shape& shape, std::size_t first,
                                            std::size_t split) {
  const Axes own = axes_between(first, shape.size());
  const std::optional<Block> block = block_of(place.along(own), picked(shape, own), split - first);
  if (!block) {
    return std::nullopt;
  }
  std::vector<Block> blocks(elements_between(shape, 0, first), *block);
  for (std::uint64_t index = 0; index < blocks.size(); ++index) {
    std::uint64_t rest = index;
    for (std::size_t axis = first; axis-- > 0; rest /= shape[axis]) {
      blocks[index].first.address += rest % shape[axis] * as_unsigned(place.steps[axis]);
    }
  }
  return blocks;
}

Shape box_size(const Shape& shape, std::uint64_t most, std::uint64_t granule) {
  Shape size(shape.size(), 1);
  std::uint64_t inner = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::uint64_t fits = std::max<std::uint64_t>(1, most / inner);
    if (shape[axis] > fits) {
      const std::uint64_t wanted = granule / std::gcd(granule, inner);
      const std::uint64_t unit = wanted <= fits ? wanted : 1;
      size[axis] = hal::share_of(shape[axis], ceil_div(shape[axis], fits / unit * unit), unit);
      break;
    }
    size[axis] = shape[axis];
    inner *= shape[axis];
  }
  return size;
}

void limit_commands(std::uint64_t commands) {
  constexpr std::uint64_t kMostCommands = 4'000'000;
  if (commands > kMostCommands) {
    throw InputError(fmt::format("the graph takes more than {} commands on this platform; use a smaller model or batch",
                                 kMostCommands));
  }
}

std::vector<Box> boxes_of(const Shape& shape, const Shape& size) {
  std::uint64_t total = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    total *= ceil_div(shape[axis], size[axis]);
  }
  limit_commands(total);
  std::vector<Box> boxes(total, {Shape(shape.size()), size});
  for (std::uint64_t index = 0; index < boxes.size(); ++index) {
    std::uint64_t rest = index;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const std::uint64_t count = ceil_div(shape[axis], size[axis]);
      const hal::Extent extent = hal::block_of(shape[axis], size[axis], rest % count);
      boxes[index].start[axis] = extent.start;
      boxes[index].size[axis] = extent.size;
      rest /= count;
    }
  }
  return boxes;
}

void merge_axes(Shape& shape, std::span<std::size_t> groups, std::span<Place* const> places) {
  std::vector<Strides> all(places.size());
  std::vector<Strides*> each;
  for (std::size_t i = 0; i < places.size(); ++i) {
    all[i].steps = places[i]->steps;
    each.push_back(&all[i]);
  }
  coalesce(shape, groups, each);
  for (std::size_t i = 0; i < places.size(); ++i) {
    places[i]->steps = std::move(all[i].steps);
  }
}

}  // namespace systole::compiler::tpu
