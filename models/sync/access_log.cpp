#include <algorithm>
#include <systole/sync/access_log.hpp>

namespace systole {
namespace {

constexpr std::size_t kGroupSize = 64;

/// A CPU's loop over an array, or its polling of one word, makes one entry.
bool absorb(MemoryAccess& last, const MemoryAccess& next) {
  if (last.step != next.step || last.pc != next.pc || last.range.runs() != 1 || next.range.runs() != 1 ||
      next.range.base < last.range.base || next.range.base > last.range.end()) {
    return false;
  }
  last.range.width = std::max(last.range.width, Bytes{next.range.end() - last.range.base});
  return true;
}

}  // namespace

void AccessLog::add(const MemoryAccess& access) {
  std::vector<Group>& groups = access.direction == Direction::kRead ? reads_ : writes_;
  if (groups.empty() || !absorb(groups.back().accesses.back(), access)) {
    if (groups.empty() || groups.back().accesses.size() == kGroupSize) {
      groups.push_back({access.range.base, access.range.end()});
    }
    groups.back().accesses.push_back(access);
  }
  groups.back().low = std::min(groups.back().low, access.range.base);
  groups.back().high = std::max(groups.back().high, access.range.end());
}

const MemoryAccess* AccessLog::search(const std::vector<Group>& groups, const StridedRange& range,
                                      std::uint64_t first) {
  const Address end = range.end();
  for (auto group = groups.rbegin(); group != groups.rend() && group->accesses.back().step >= first; ++group) {
    if (group->low >= end || group->high <= range.base) {
      continue;
    }
    for (auto access = group->accesses.rbegin(); access != group->accesses.rend() && access->step >= first; ++access) {
      if (shared_address(access->range, range)) {
        return &*access;
      }
    }
  }
  return nullptr;
}

const MemoryAccess* AccessLog::conflict(const MemoryAccess& access, std::uint64_t first) const {
  const MemoryAccess* found = search(writes_, access.range, first);
  return found != nullptr || access.direction == Direction::kRead ? found : search(reads_, access.range, first);
}

}  // namespace systole
