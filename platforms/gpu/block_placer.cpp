#include <algorithm>
#include <systole/gpu/block_placer.hpp>
#include <systole/sm/sm.hpp>
#include <systole/sm/sm_core.hpp>

namespace systole {
namespace {

unsigned room_on(Sm& sm, const BlockNeeds& needs) { return sm.takes_blocks() ? sm.core().room(needs) : 0; }

}  // namespace

BlockPlacer::BlockPlacer(std::vector<Sm*> sms) : sms_(std::move(sms)) {
  for (const unsigned size : sm_groups(static_cast<unsigned>(sms_.size()))) {
    groups_.insert(groups_.end(), size, {groups_.size(), size});
  }
}

bool BlockPlacer::fill(const BlockNeeds& needs, std::size_t blocks, std::size_t first) {
  const Group& group = groups_[first];
  chosen_.clear();
  for (unsigned round = 0; chosen_.size() >= round; ++round) {
    for (std::size_t i = 0; i < group.size; ++i) {
      const std::size_t index = group.first + (first - group.first + i) % group.size;
      if (room_on(*sms_[index], needs) > round) {
        chosen_.push_back(sms_[index]);
      }
      if (chosen_.size() == blocks) {
        next_ = (std::max(first, index) + 1) % sms_.size();
        return true;
      }
    }
  }
  return false;
}

std::span<Sm* const> BlockPlacer::place(const BlockNeeds& needs, std::size_t blocks) {
  for (std::size_t i = 0, index = next_; i < sms_.size(); ++i, index = index + 1 == sms_.size() ? 0 : index + 1) {
    if (room_on(*sms_[index], needs) > 0 && fill(needs, blocks, index)) {
      return chosen_;
    }
  }
  return {};
}

std::size_t BlockPlacer::capacity(const Occupancy& occupancy, std::size_t blocks) const {
  std::size_t clusters = 0;
  for (std::size_t first = 0; first < groups_.size(); first += groups_[first].size) {
    clusters += groups_[first].size * occupancy.blocks_per_sm / blocks;
  }
  return clusters;
}

}  // namespace systole
