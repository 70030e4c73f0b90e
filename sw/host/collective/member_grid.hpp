#pragma once

#include <cstdint>
#include <span>
#include <systole/hal/torus.hpp>
#include <vector>

namespace systole {

/// The links from one rank to another, if both lie on the chips of their numbers. It takes no twisted link.
unsigned hops_between(const hal::Torus& shape, std::uint32_t from, std::uint32_t to);

/// One axis of a group, with what a planner needs to know of the links under it.
struct MemberAxis {
  std::uint32_t size = 1;
  double hops = 1;      ///< From a member to the next, on average, and from the last to the first.
  double longest = 1;   ///< The most of those.
  double farthest = 1;  ///< From one member to any other.
  double load = 1;      ///< Messages on the busiest link, when each member sends one to either neighbour.
  bool folded = false;  ///< The ring is a hal::FoldedRing, and the next member is the next on that.

  bool operator==(const MemberAxis&) const = default;
};

/// A group's ranks as a grid of at most `most_axes`, the first changing fastest, whose lines follow the slice's as far
/// as they can. Ranks in no such order are one long line. A group of one has no axis.
std::vector<MemberAxis> member_grid(const hal::Torus& shape, std::span<const std::uint32_t> ranks, unsigned most_axes);

/// All ranks in an order in which each is the neighbour of the next, and the last of the first if there is such an
/// order.
std::vector<std::uint32_t> tour_of(const hal::Torus& shape);

}  // namespace systole
