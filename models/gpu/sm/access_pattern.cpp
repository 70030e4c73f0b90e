#include <algorithm>
#include <systole/sm/access_pattern.hpp>

namespace systole::sm {
namespace {

/// Of lanes whose accesses each cover one of `slots` groups of banks.
unsigned passes_of(const Access& access, ptx::LaneMask lanes, unsigned unit_bits, bool sharing) {
  const unsigned slots = 128U >> unit_bits;
  std::array<Address, 32> first;  // Read only where `taken` has a bit.
  std::uint32_t taken = 0;
  ptx::LaneMask later = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const Address unit = access.address[lane] >> unit_bits;
    const auto slot = static_cast<unsigned>(unit) & (slots - 1);
    if ((taken >> slot & 1U) == 0) {
      taken |= 1U << slot;
      first[slot] = unit;
    } else if (!sharing || first[slot] != unit) {
      later |= 1U << lane;
    }
  });
  return later == 0 ? 1 : 1 + passes_of(access, later, unit_bits, sharing);
}

/// Whether every lane has the same address as its neighbour at this distance, if that is active.
bool paired(const Access& access, unsigned distance) {
  for (unsigned lane = 0; lane < ptx::kLanes; ++lane) {
    const ptx::LaneMask both = 1U << lane | 1U << (lane ^ distance);
    if ((access.lanes & both) == both && access.address[lane] != access.address[lane ^ distance]) {
      return false;
    }
  }
  return true;
}

}  // namespace

BankPasses bank_passes(const Access& access, BankUse use) {
  const auto unit_bits = static_cast<unsigned>(std::countr_zero(std::max(access.size, 4U)));
  unsigned together = 128U >> unit_bits;
  if (use == BankUse::kPlain && together < ptx::kLanes && (paired(access, 1) || paired(access, 2))) {
    together *= 2;
  }
  BankPasses result;
  for (unsigned first = 0; first < ptx::kLanes; first += together) {
    if (const ptx::LaneMask lanes = access.lanes & (ptx::kAllLanes >> (ptx::kLanes - together) << first); lanes != 0) {
      const unsigned passes = passes_of(access, lanes, unit_bits, use != BankUse::kAtomic);
      result.passes += passes;
      result.conflicts += passes - 1;
    }
  }
  return result;
}

Coalesced::Coalesced(const Access& access, Address base) {
  std::uint64_t lowest = ~std::uint64_t{0};
  std::uint64_t highest = 0;
  LineRequest* request = nullptr;
  for_each_lane(access.lanes, [&](unsigned lane) {
    const Address offset = access.address[lane] - base;
    const std::uint64_t line = offset / kLineSize;
    if (request == nullptr || request->line != line) {
      LineRequest* end = lines_.data() + count_;
      request = line < lowest || line > highest ? end : std::ranges::find(lines_.data(), end, line, &LineRequest::line);
      if (request == end) {
        lines_[count_++] = {line, 0};
        lowest = std::min(lowest, line);
        highest = std::max(highest, line);
      }
    }
    request->sectors |= static_cast<std::uint8_t>(1U << (offset % kLineSize / kSectorSize));
  });
}

unsigned Coalesced::sectors() const {
  unsigned total = 0;
  for (const LineRequest& request : lines()) {
    total += count_sectors(request.sectors);
  }
  return total;
}

unsigned most_repeats(const Access& access, Address line_start) {
  std::array<unsigned, kLineSize> counts{};
  unsigned most = 1;
  for_each_lane(access.lanes, [&](unsigned lane) {
    if (const Address offset = access.address[lane] - line_start; offset < kLineSize) {
      most = std::max(most, ++counts[offset]);
    }
  });
  return most;
}

}  // namespace systole::sm
