#include <fmt/format.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/job.hpp>

namespace systole {
namespace {

/// Integer buffers up to this size, such as flags and counters, keep their zeros in a timing-only run.
constexpr Bytes kLargestRealZeros = 64_KiB;

struct Store {
  Buffer::Place place;
  Address base;
  Bytes capacity;
  std::string_view name;
  std::string_view setting;
};

void fill(const Store& store, std::vector<Buffer>& buffers, Bytes gap) {
  const Bytes capacity = store.capacity;
  constexpr std::uint64_t kAlignment = 4096;
  double needed = 0;  // Only for the message; the true sum may not fit in 64 bits.
  Bytes used;
  std::vector<std::string> sizes;
  for (Buffer& buffer : buffers) {
    if (buffer.place != store.place) {
      continue;
    }
    if (buffer.same_as) {
      buffer.address = buffers.at(*buffer.same_as).address;
      continue;
    }
    const std::uint64_t offset =
        round_up((std::min(used, capacity) + (sizes.empty() ? Bytes{} : gap)).count(), kAlignment);
    buffer.address = store.base + offset;
    used = Bytes{offset} + buffer.size();
    needed += buffer.size().real();
    sizes.push_back(
        fmt::format("{} {} is {}", buffer.name, to_text(buffer.shape), approximate_size(buffer.size().real())));
  }
  if (used > capacity) {
    constexpr std::size_t kMostListed = 12;
    if (sizes.size() > kMostListed) {
      sizes[kMostListed - 1] = fmt::format("{} more", sizes.size() - kMostListed + 1);
      sizes.resize(kMostListed);
    }
    throw InputError(
        fmt::format("the tensors need {} of {}, but the platform has {}: {}; use smaller sizes, or a larger {}",
                    approximate_size(std::max(needed, used.real())), store.name, approximate_size(capacity.real()),
                    list_of(sizes, " and "), store.setting));
  }
}

}  // namespace

Buffer::Spread Buffer::Spread::stacked(unsigned ranks, const Shape& each) {
  Shape whole = each;
  whole.insert(whole.begin(), ranks);
  return split(whole, 0, 1);
}

Buffer::Spread Buffer::Spread::split(const Shape& whole, std::size_t axis, std::uint64_t length) {
  return {whole, [=](unsigned rank) {
            Block block{Shape(whole.size()), whole};
            block.start.at(axis) = std::min(rank * length, whole[axis]);
            block.size[axis] = std::min(length, whole[axis] - block.start[axis]);
            return block;
          }};
}

void place_buffers(std::vector<Buffer>& buffers, Bytes hbm, Bytes cmem, Bytes gap) {
  fill({Buffer::Place::kHbm, hal::map::kHbm, hbm, "device memory (HBM)", "hbm.size"}, buffers, gap);
  fill({Buffer::Place::kCmem, hal::map::kCmem, cmem, "CMEM", "cmem.size"}, buffers, gap);
  fill({Buffer::Place::kHost, hal::map::kHostMemory, Bytes{hal::map::kHostMemorySpan}, "the host's memory", "host"},
       buffers, gap);
}

bool Job::is_users_kernel() const {
  if (const auto* steps = std::get_if<GpuLaunch>(&launch)) {
    return std::ranges::any_of(*steps, [](const GpuStep& step) {
      const auto* call = std::get_if<KernelCall>(&step.work);
      return call != nullptr && !call->ptx.empty();
    });
  }
  const auto* firmware = std::get_if<FirmwareLaunch>(&launch);
  return firmware != nullptr && firmware->program != nullptr;
}

bool Job::keeps_values(const Buffer& buffer) const {
  const bool may_read_zeros = !buffer.same_as && (is_users_kernel() || std::holds_alternative<GpuLaunch>(launch));
  return buffer.role == Buffer::Role::kControl || (may_read_zeros && buffer.starts_as_zeros() &&
                                                   !hal::is_float(buffer.type) && buffer.size() <= kLargestRealZeros);
}

}  // namespace systole
