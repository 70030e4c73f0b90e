#include <fmt/core.h>

#include <algorithm>
#include <systole/sm/device_memory.hpp>

namespace systole {

DeviceMemory::DeviceMemory(SparseStorage& bytes, AddressRange window, bool values)
    : bytes_(bytes), values_(values), whole_{"device memory", window, values ? Origin{0} : kSomeBuffer} {}

void DeviceMemory::declare(std::string name, AddressRange range, bool known) {
  const auto origin = static_cast<Origin>(std::min<std::size_t>(buffers_.size() + 1, kSomeBuffer));
  latest_ = &buffers_.emplace_back(Buffer{std::move(name), range, values_ || known ? Origin{0} : origin});
}

DeviceMemory::Buffer* DeviceMemory::search(Address address, std::uint64_t size) {
  // A model has hundreds, and they are as a rule declared in the order of their addresses.
  std::size_t low = 0;
  for (std::size_t high = buffers_.size(); low + 1 < high;) {
    const std::size_t middle = (low + high) / 2;
    (buffers_[middle].range.base <= address ? low : high) = middle;
  }
  if (low < buffers_.size() && buffers_[low].holds(address, size)) {
    return latest_ = &buffers_[low];
  }
  const auto found = std::ranges::find_if(buffers_, [&](const Buffer& buffer) { return buffer.holds(address, size); });
  return found == buffers_.end() ? nullptr : latest_ = &*found;
}

std::string DeviceMemory::whereabouts(Address address) const {
  const auto distance = [address](const Buffer& buffer) {
    const Address end = buffer.range.base + buffer.range.size.count();
    return address < buffer.range.base ? buffer.range.base - address : address - std::min(address, end - 1);
  };
  const auto nearest = std::ranges::min_element(buffers_, {}, distance);
  if (nearest == buffers_.end() || !window().holds(address)) {
    return address < 4096 ? "a null pointer, or close to it" : "outside device memory";
  }
  const auto [base, size] = nearest->range;
  if (address < base) {
    return fmt::format("{} bytes before the start of {}", base - address, nearest->name);
  }
  return fmt::format("at offset {} of {}, which has {} bytes", address - base, nearest->name, size.count());
}

std::string DeviceMemory::name_of(Origin origin) const {
  return origin == kSomeBuffer || origin > buffers_.size() ? "a buffer" : "the buffer " + buffers_[origin - 1U].name;
}

}  // namespace systole
