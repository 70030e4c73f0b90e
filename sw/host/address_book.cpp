#include <fmt/core.h>

#include <algorithm>
#include <systole/common/text.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/address_book.hpp>

namespace systole {
namespace {

using Region = AddressBook::Region;

const Region* holder(std::span<const Region> regions, Address address) {
  const auto found =
      std::ranges::find_if(regions, [&](const Region& region) { return address - region.base < region.size.count(); });
  return found == regions.end() ? nullptr : &*found;
}

std::string wording(const Region& region) {
  return fmt::format("{} ({} at {:#x})", region.name, approximate_size(region.size.real()), region.base);
}

std::uint64_t distance(const Region& region, Address address) {
  return address < region.base ? region.base - address : address - std::min(address, region.end());
}

}  // namespace

AddressBook::AddressBook(const PlatformConfig& platform, std::span<const Buffer> buffers) {
  for (const Buffer& buffer : buffers) {
    buffers_.push_back({"buffer " + buffer.name, buffer.address, buffer.size()});
  }
  if (const auto* tpu = std::get_if<TpuConfig>(&platform)) {
    memories_ = {{"the scalar core's data memory", hal::map::kDataMemory, tpu->core.scalar.data_memory},
                 {"VMEM", hal::map::kVmem, tpu->core.vmem.size},
                 {"HBM", hal::map::kHbm, tpu->hbm.size}};
  }
  if (cmem_of(platform) > Bytes{}) {
    memories_.push_back({"CMEM", hal::map::kCmem, cmem_of(platform)});
  }
}

const Region* AddressBook::buffer_at(Address address) const { return holder(buffers_, address); }

bool AddressBook::strays(const StridedRange& range) const {
  const Region* memory = holder(memories_, range.base);
  if (memory == nullptr) {
    return false;
  }
  const Region* home = memory->base < hal::map::kHbm ? memory : buffer_at(range.base);
  return home == nullptr || range.end() > home->end();
}

std::string AddressBook::locate(const StridedRange& range) const {
  constexpr Address kNullPage = 0x1000;
  constexpr std::uint64_t kNear = 1U << 26U;
  if (range.base < kNullPage) {
    return "that is a null pointer, or close to one";
  }
  if (range.base >= hal::map::kRegisters && range.base < hal::map::kVmem - kNear) {
    return "that is among the units' registers";
  }
  const Region* memory = holder(memories_, range.base);
  const bool among_buffers = memory != nullptr && memory->base >= hal::map::kHbm && !buffers_.empty();
  const std::vector<Region>& regions = among_buffers ? buffers_ : memories_;
  if (const Region* home = holder(regions, range.base)) {
    return range.end() <= home->end()
               ? fmt::format("that is byte {} of {}", range.base - home->base, wording(*home))
               : fmt::format("it runs {} bytes past the end of {}", range.end() - home->end(), wording(*home));
  }
  const auto nearest =
      std::ranges::min_element(regions, {}, [&](const Region& region) { return distance(region, range.base); });
  if (nearest == regions.end() || distance(*nearest, range.base) > std::max(kNear, nearest->size.count())) {
    return among_buffers ? fmt::format("that is in {}, but far from every buffer", memory->name) : "no memory is near";
  }
  return fmt::format("it starts {} bytes {} of {}", distance(*nearest, range.base),
                     range.base < nearest->base ? "before the start" : "past the end", wording(*nearest));
}

}  // namespace systole
