#include <algorithm>
#include <systole/common/unit_record.hpp>

namespace systole {

Cycles UnitRecord::cycles_in(State state) const {
  const auto found = std::ranges::find_if(cycles, [&](const auto& entry) { return entry.first == state; });
  return found == cycles.end() ? Cycles{} : found->second;
}

std::uint64_t UnitRecord::counter(std::string_view counter_name) const {
  const auto found = std::ranges::find_if(counters, [&](const auto& entry) { return entry.first == counter_name; });
  return found == counters.end() ? 0 : found->second;
}

}  // namespace systole
