#pragma once

#include <stdint.h>

namespace systole::hal {

inline constexpr unsigned kAxes = 3;

/// A chip's ports are +x, -x, +y, -y, +z and -z.
inline constexpr unsigned kPorts = 2 * kAxes;
constexpr unsigned port_of(unsigned axis, bool backwards) { return 2 * axis + (backwards ? 1 : 0); }
constexpr unsigned axis_of(unsigned port) { return port / 2; }

struct Coordinates {
  uint32_t at[kAxes]{};
};

/// The shape of a slice: a line, a mesh or a torus. Its places are numbered as NumPy would, the last axis fastest.
struct Torus {
  static constexpr uint32_t kNobody = ~uint32_t{0};

  uint32_t size[kAxes]{1, 1, 1};
  bool wraps[kAxes]{};  ///< Only an axis of three or more does.

  /// Only k x k x 2k and k x 2k x 2k, in any order. Going round a short axis then also moves k along every long one,
  /// so a walk along a short axis closes only after 2k steps.
  bool twisted = false;

  constexpr uint32_t count() const { return size[0] * size[1] * size[2]; }

  constexpr Coordinates coordinates(uint32_t place) const {
    return {{place / (size[1] * size[2]), place / size[2] % size[1], place % size[2]}};
  }

  constexpr uint32_t place_at(const Coordinates& where) const {
    return (where.at[0] * size[1] + where.at[1]) * size[2] + where.at[2];
  }

  /// Whether going round this axis comes back to the same place.
  constexpr bool is_ring(unsigned axis) const { return wraps[axis] && (!twisted || size[axis] != shortest()); }

  /// The place at the other end of a port's link, or kNobody.
  constexpr uint32_t neighbour(uint32_t place, unsigned port) const {
    const unsigned axis = axis_of(port);
    const bool backwards = port % 2 != 0;
    Coordinates where = coordinates(place);
    uint32_t& along = where.at[axis];
    if (along != (backwards ? 0 : size[axis] - 1)) {
      along = backwards ? along - 1 : along + 1;
      return place_at(where);
    }
    if (!wraps[axis]) {
      return kNobody;
    }
    along = size[axis] - 1 - along;
    for (unsigned other = 0; other < kAxes && !is_ring(axis); ++other) {
      if (size[other] != size[axis]) {
        where.at[other] = (where.at[other] + size[axis]) % size[other];
      }
    }
    return place_at(where);
  }

  constexpr uint32_t shortest() const {
    const uint32_t least = size[0] < size[1] ? size[0] : size[1];
    return least < size[2] ? least : size[2];
  }
};

}  // namespace systole::hal
