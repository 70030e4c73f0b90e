#include <algorithm>
#include <systole/report/kernel_record.hpp>

namespace systole {

std::uint64_t KernelRecord::Stalls::total() const {
  std::uint64_t sum = 0;
  for (const auto& entry : by_cause) {
    sum += entry.second;
  }
  return sum;
}

State KernelRecord::Stalls::main_cause() const {
  return std::ranges::max(by_cause, {}, [](const auto& entry) { return entry.second; }).first;
}

double ratio_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace systole
