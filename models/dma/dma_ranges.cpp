#include <fmt/core.h>

#include <span>
#include <systole/dma/dma_ranges.hpp>

namespace systole {
namespace {

StridedRange range_of(const hal::DmaCommand& copy, Address base, std::span<const std::uint64_t, 3> strides) {
  return {base,
          Bytes{copy.width},
          {{{copy.count[0], strides[0]}, {copy.count[1], strides[1]}, {copy.count[2], strides[2]}}}};
}

}  // namespace

DmaRanges::DmaRanges(const hal::DmaCommand& copy)
    : source(range_of(copy, copy.source, copy.source_stride)),
      destination(range_of(copy, copy.destination, copy.destination_stride)) {}

std::optional<std::string> DmaRanges::problem(bool same_memory) const {
  if (!source.valid() || !destination.valid()) {
    return fmt::format("the copy from {} to {} is empty, or runs past the end of the address space", to_string(source),
                       to_string(destination));
  }
  if (destination.size().count() > destination.end() - destination.base) {
    return fmt::format("the destination, {}, overlaps itself", to_string(destination));
  }
  if (const auto shared = same_memory ? shared_address(source, destination) : std::nullopt) {
    return fmt::format("the source and the destination overlap at {:#x}", *shared);
  }
  return std::nullopt;
}

}  // namespace systole
