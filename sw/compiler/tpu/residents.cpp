#include <algorithm>
#include <map>
#include <systole/compiler/tpu/residents.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole::compiler::tpu {
namespace {

std::vector<BufferId> candidates_of(const Plan& plan, const std::vector<bool>& barred, std::uint64_t capacity) {
  // A large tensor that waits long, as for a backward pass, would keep out many others.
  constexpr std::uint32_t kLongWait = 48;
  constexpr std::uint64_t kLargeShare = 16;
  std::vector<bool> outside(plan.buffers.size());
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    if (barred[index]) {
      std::ranges::for_each(plan.steps[index].reads(), [&](BufferId id) { outside[id] = true; });
      if (const auto written = plan.steps[index].written()) {
        outside[*written] = true;
      }
    }
  }
  std::vector<BufferId> ids;
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    const PlanBuffer& buffer = plan.buffers[id];
    const bool lingers =
        buffer.last_step - buffer.first_step > kLongWait && buffer.size().count() > capacity / kLargeShare;
    if (buffer.is_temporary() && buffer.elements > 0 && !outside[id] && !lingers) {
      ids.push_back(id);
    }
  }
  std::ranges::sort(ids, {}, [&](BufferId id) { return std::pair(plan.buffers[id].first_step, id); });
  return ids;
}

}  // namespace

Residents choose_residents(const Plan& plan, const std::vector<bool>& barred, std::uint64_t capacity) {
  Residents residents{std::vector<std::optional<std::uint64_t>>(plan.buffers.size())};
  std::map<std::uint64_t, std::uint64_t> gaps{{0, capacity}};                   // Ends, by start.
  std::multimap<std::uint32_t, std::pair<std::uint64_t, std::uint64_t>> alive;  // By last step.
  for (const BufferId id : candidates_of(plan, barred, capacity)) {
    const PlanBuffer& buffer = plan.buffers[id];
    for (; !alive.empty() && alive.begin()->first < buffer.first_step; alive.erase(alive.begin())) {
      auto gap = gaps.insert(alive.begin()->second).first;
      if (gap != gaps.begin() && std::prev(gap)->second == gap->first) {
        std::prev(gap)->second = gap->second;
        gap = std::prev(gaps.erase(gap));
      }
      if (const auto after = std::next(gap); after != gaps.end() && after->first == gap->second) {
        gap->second = after->second;
        gaps.erase(after);
      }
    }
    const std::uint64_t size = hal::map::vmem_aligned(buffer.size().count());
    const auto gap = std::ranges::find_if(gaps, [&](const auto& one) { return one.second - one.first >= size; });
    if (gap == gaps.end()) {
      continue;
    }
    const auto [start, end] = *gap;
    gaps.erase(gap);
    if (start + size < end) {
      gaps.emplace(start + size, end);
    }
    alive.emplace(buffer.last_step, std::pair(start, start + size));
    residents.offsets[id] = start;
    residents.size = std::max(residents.size, start + size);
  }
  return residents;
}

}  // namespace systole::compiler::tpu
