#pragma once

#include <cstdint>
#include <string>
#include <systole/sm/grid.hpp>

namespace systole::sm {

/// Something that happens to an mbarrier, now or later.
struct MbarrierUpdate {
  std::shared_ptr<Block> block{};
  std::uint32_t address = 0;
  std::int64_t arrivals = 0;
  std::int64_t bytes = 0;  ///< Expected, or if below 0 completed.
  bool drops = false;
  const Warp* warp = nullptr;  ///< Of the same cluster. With `pc`, it names the cause if the update is a mistake.
  std::uint32_t pc = 0;
};

void post_update(MbarrierUpdate update, Cycles at);

/// Like "2 of 4 arrivals and 512 bytes".
std::string outstanding_at(const Block& block, std::uint32_t address);

}  // namespace systole::sm
