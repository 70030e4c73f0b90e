#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <systole/cache/line_path.hpp>
#include <systole/ptx/types.hpp>

// What the addresses of a warp's lanes cost, in shared memory's banks and in the caches' sectors.
namespace systole::sm {

template <class Visit>
void for_each_lane(ptx::LaneMask lanes, Visit&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) {
    visit(static_cast<unsigned>(std::countr_zero(lanes)));
  }
}

inline unsigned count_lanes(ptx::LaneMask lanes) { return static_cast<unsigned>(std::popcount(lanes)); }
inline unsigned first_lane(ptx::LaneMask lanes) { return static_cast<unsigned>(std::countr_zero(lanes)); }

/// Each of some lanes touches `size` bytes, a power of two to which its address is aligned.
struct Access {
  ptx::LaneMask lanes;
  unsigned size;
  std::array<Address, ptx::kLanes> address;
};

struct BankPasses {
  unsigned passes = 0;
  unsigned conflicts = 0;  ///< Passes that a better layout would save.
};

enum class BankUse : std::uint8_t {
  kPlain,   ///< Lanes that touch one word share a pass.
  kMatrix,  ///< Likewise, but each eight lanes are always served apart.
  kAtomic,  ///< Lanes that touch one word take turns.
};

/// 32 banks of 4 bytes. A pass serves the whole warp, or for wider accesses a half or a quarter of it.
BankPasses bank_passes(const Access& access, BankUse use);

/// The lines that a warp touches, in the order of its lanes.
class Coalesced {
 public:
  /// Addresses count from `base`.
  Coalesced(const Access& access, Address base);

  std::span<const LineRequest> lines() const { return {lines_.data(), count_}; }
  unsigned sectors() const;

 private:
  union {  // Only the first `count_` are ever set.
    std::array<LineRequest, ptx::kLanes> lines_;
  };
  std::size_t count_ = 0;
};

/// The most lanes that touch one address within a line.
unsigned most_repeats(const Access& access, Address line_start);

}  // namespace systole::sm
