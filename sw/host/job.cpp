#include <fmt/format.h>

#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/job.hpp>

namespace systole {
namespace {

struct Store {
  Buffer::Place place;
  Address base;
  Bytes capacity;
  std::string_view name;
  std::string_view setting;
};

void fill(const Store& store, std::vector<Buffer>& buffers) {
  const Bytes capacity = store.capacity;
  constexpr std::uint64_t kAlignment = 4096;
  double needed = 0;  // Only for the message; the true sum may not fit in 64 bits.
  Bytes used;
  std::vector<std::string> sizes;
  for (Buffer& buffer : buffers) {
    if (buffer.place != store.place) {
      continue;
    }
    const std::uint64_t offset = round_up(std::min(used, capacity).count(), kAlignment);
    buffer.address = store.base + offset;
    used = Bytes{offset} + buffer.size();
    needed += buffer.size().real();
    sizes.push_back(
        fmt::format("{} {} is {}", buffer.name, to_text(buffer.shape), approximate_size(buffer.size().real())));
  }
  if (used > capacity) {
    throw InputError(
        fmt::format("the tensors need {} of {}, but the platform has {}: {}; use smaller sizes, or a larger {}",
                    approximate_size(std::max(needed, used.real())), store.name, approximate_size(capacity.real()),
                    list_of(sizes, " and "), store.setting));
  }
}

}  // namespace

void place_buffers(std::vector<Buffer>& buffers, Bytes hbm, Bytes cmem) {
  fill({Buffer::Place::kHbm, hal::map::kHbm, hbm, "device memory (HBM)", "hbm.size"}, buffers);
  fill({Buffer::Place::kCmem, hal::map::kCmem, cmem, "CMEM", "cmem.size"}, buffers);
}

}  // namespace systole
