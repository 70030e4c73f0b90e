#include <fmt/format.h>

#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/job.hpp>

namespace systole {

void place_buffers(std::vector<Buffer>& buffers, Bytes capacity) {
  constexpr std::uint64_t kAlignment = 4096;
  double needed = 0;  // Only for the message; the true sum may not fit in 64 bits.
  Bytes used;
  std::vector<std::string> sizes;
  for (Buffer& buffer : buffers) {
    const std::uint64_t offset = round_up(std::min(used, capacity).count(), kAlignment);
    buffer.address = hal::map::kHbm + offset;
    used = Bytes{offset} + buffer.size();
    needed += buffer.size().real();
    sizes.push_back(
        fmt::format("{} {} is {}", buffer.name, to_text(buffer.shape), approximate_size(buffer.size().real())));
  }
  if (used > capacity) {
    throw InputError(fmt::format(
        "the tensors need {} of device memory (HBM), but the platform has {}: {}; use smaller sizes, or a larger "
        "hbm.size",
        approximate_size(std::max(needed, used.real())), approximate_size(capacity.real()), list_of(sizes, " and ")));
  }
}

}  // namespace systole
