#include <systole/host/collective/twisted_rings.hpp>

namespace systole {
namespace {

unsigned port_along(unsigned plans_axis, bool backwards) {
  return hal::port_of(hal::kAxes - 1 - plans_axis % hal::kAxes, backwards);
}

/// A step along the level's axis adds one. The later levels add up one block, so steps along their axes add nothing.
std::vector<std::uint16_t> twisted_positions(const hal::Torus& shape, unsigned share, unsigned level,
                                             std::uint16_t size) {
  const std::uint16_t unknown = size;
  std::vector<std::uint16_t> positions(shape.count(), unknown);
  for (std::uint32_t first = 0; first < shape.count(); ++first) {
    if (positions[first] != unknown) {
      continue;
    }
    positions[first] = 0;
    for (std::vector<std::uint32_t> open{first}; !open.empty();) {
      const std::uint32_t rank = open.back();
      open.pop_back();
      for (unsigned later = level; later < hal::kAxes; ++later) {
        if (const std::uint32_t next = shape.neighbour(rank, port_along(share + later, false));
            positions[next] == unknown) {
          positions[next] = static_cast<std::uint16_t>((positions[rank] + (later == level ? 1 : 0)) % size);
          open.push_back(next);
        }
      }
    }
  }
  return positions;
}

std::array<std::uint16_t, hal::kAxes> twisted_sizes(const hal::Torus& shape) {
  const std::uint32_t k = shape.shortest();
  return {static_cast<std::uint16_t>(k), static_cast<std::uint16_t>(shape.count() / (2 * k * k)),
          static_cast<std::uint16_t>(2 * k)};
}

}  // namespace

TwistedRings::TwistedRings(const hal::Torus& shape) : shape_(shape), sizes_(twisted_sizes(shape)) {
  for (unsigned share = 0; share < hal::kAxes; ++share) {
    for (unsigned level = 0; level < hal::kAxes; ++level) {
      positions_.at(share).at(level) = twisted_positions(shape, share, level, sizes_.at(level));
    }
  }
}

void TwistedRings::apply(hal::CollectiveArguments& plan) const {
  for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
    plan.axes[axis].next = shape_.neighbour(plan.rank, port_along(axis, false));
    plan.axes[axis].previous = shape_.neighbour(plan.rank, port_along(axis, true));
    for (unsigned level = 0; level < hal::kAxes; ++level) {
      plan.twisted[axis][level] = {sizes_.at(level), positions_.at(axis).at(level)[plan.rank]};
    }
  }
}

}  // namespace systole
