#include <algorithm>
#include <cmath>
#include <systole/cache/throughput.hpp>

namespace systole {
namespace {

/// Room is counted in these parts of a byte.
constexpr unsigned kParts = 16;

}  // namespace

Throughput::Throughput(double bytes_per_cycle) {
  while (std::ldexp(bytes_per_cycle, static_cast<int>(length_bits_)) < 128 && length_bits_ < 40) {
    ++length_bits_;
  }
  const double parts = std::ldexp(bytes_per_cycle, static_cast<int>(length_bits_)) * kParts;
  capacity_ = static_cast<std::uint32_t>(std::clamp(std::round(parts), 1.0, 1e9));
}

Cycles Throughput::take(Cycles at, unsigned bytes) {
  const std::uint64_t first = at.count() >> length_bits_;
  std::uint64_t number = first;
  bool joins_run = false;
  for (;; ++number) {
    if (number >= full_from_ && number <= full_to_) {
      number = full_to_;
      joins_run = true;
    }
    if (used_in(number) < capacity_) {
      break;
    }
  }
  std::uint32_t* used = &used_in(number);
  const std::uint64_t start = (number << length_bits_) + (std::uint64_t{*used} << length_bits_) / capacity_;
  for (*used += bytes * kParts; *used > capacity_;) {
    const std::uint32_t rest = *used - capacity_;
    *used = capacity_;
    used = &used_in(++number);
    *used += rest;
  }
  if (number > first && number >= full_to_) {
    full_from_ = joins_run ? std::min(full_from_, first) : first;
    full_to_ = number;
  }
  return std::max(at, Cycles{start});
}

}  // namespace systole
