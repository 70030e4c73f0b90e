#include <algorithm>
#include <systole/compiler/tpu/tile_ring.hpp>

namespace systole::compiler::tpu {

Home TileRing::take(std::uint64_t bytes) {
  constexpr std::uint64_t kGrains = 32;
  const std::uint64_t size = hal::map::vmem_aligned(bytes);
  for (unsigned laps = 0; laps < 2;) {
    const auto tile = taken_.lower_bound(next_);
    if (next_ + size > end_) {
      next_ = base_;
      ++laps;
    } else if (tile == taken_.end() || tile->first >= next_ + size) {
      Home home{next_, size, ceil_div(size, kGrains), 0, std::make_shared<char>()};
      taken_.emplace(next_, Taken{next_ + size, home.lease});
      next_ += size;
      return home;
    } else if (tile->second.lease.expired()) {
      taken_.erase(tile);
    } else {
      next_ = tile->second.end;
    }
  }
  throw NoRoom();
}

}  // namespace systole::compiler::tpu
