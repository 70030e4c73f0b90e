#pragma once

#include <span>
#include <systole/sm/kernel_launch.hpp>
#include <vector>

namespace systole {

class Sm;

/// Chooses SMs for blocks. It goes round them, so a grid spreads over all before any gets a second block.
class BlockPlacer {
 public:
  explicit BlockPlacer(std::vector<Sm*> sms);

  std::span<Sm* const> sms() const { return sms_; }

  /// An SM for each block of a cluster, all in one group, or none if there is no room. Valid until the next call.
  std::span<Sm* const> place(const BlockNeeds& needs, std::size_t blocks);

  /// How many such clusters an empty chip holds.
  std::size_t capacity(const Occupancy& occupancy, std::size_t blocks) const;

 private:
  struct Group {
    std::size_t first;
    std::size_t size;
  };

  bool fill(const BlockNeeds& needs, std::size_t blocks, std::size_t first);

  std::vector<Sm*> sms_;
  std::vector<Group> groups_;  ///< Of each SM.
  std::size_t next_ = 0;
  std::vector<Sm*> chosen_;
};

}  // namespace systole
