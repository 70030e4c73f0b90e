#pragma once

#include <exception>
#include <map>
#include <systole/compiler/tpu/place.hpp>

namespace systole::compiler::tpu {

/// The tiles that a step holds at once do not fit.
struct NoRoom : std::exception {};

/// Hands out a stretch of VMEM in a circle, so that a tile's room is the one that has been unused for longest. The
/// length of the circle is how far fetches can run ahead.
class TileRing {
 public:
  TileRing(Address base, std::uint64_t size) : base_(base), end_(base + size), next_(base) {}

  /// Passes over tiles that are still held. Throws NoRoom.
  Home take(std::uint64_t bytes);

 private:
  struct Taken {
    Address end;
    std::weak_ptr<const void> lease;
  };

  Address base_;
  Address end_;
  Address next_;
  std::map<Address, Taken> taken_;  ///< None lies across next_.
};

}  // namespace systole::compiler::tpu
