#include "host_memory.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/pod/slice_rules.hpp>

namespace systole::cli {
namespace {

double physical_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double address_space() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return static_cast<double>(limit.rlim_cur);
}

/// A little less than the modules of one chip take.
Bytes memory_of_chip(const PlatformConfig& config) {
  const auto* tpu = std::get_if<TpuConfig>(&config);
  return tpu != nullptr ? 100_KiB + 360_KiB * tpu->cores : 600_KiB;
}

}  // namespace

double host_memory() { return std::min(address_space(), physical_memory()); }

void require_memory_for(const PlatformConfig& config, const Slice& slice) {
  const auto* tpu = std::get_if<TpuConfig>(&config);
  // A scalar core's data memory is mapped whole, though little of it is touched.
  const Bytes mapped = memory_of_chip(config) + (tpu != nullptr ? tpu->core.scalar.data_memory * tpu->cores : 0_B);
  const bool capped = address_space() / mapped.real() < physical_memory() / memory_of_chip(config).real();
  const double each = (capped ? mapped : memory_of_chip(config)).real();
  const double room = capped ? address_space() : physical_memory();
  if (slice.chips() * each <= room) {
    return;
  }
  const auto most = static_cast<unsigned>(room / each);
  throw InputError(fmt::format(
      "{}: {} chips need about {} of {} {}; use at most {}{}", kHostTooSmall, slice.chips(),
      approximate_size(slice.chips() * each), capped ? "address space, and ulimit -v allows" : "memory, and it has",
      approximate_size(room), most, tpu != nullptr ? nearest_slices(tpu->ici, slice, most) : ""));
}

void prefer_huge_pages([[maybe_unused]] const PlatformConfig& config, [[maybe_unused]] const Slice& slice) {
#ifdef __GLIBC__
  constexpr std::size_t kHugePage = (2_MiB).count();
  constexpr int kUsualMaps = 65536;
  std::size_t room = (memory_of_chip(config) * slice.chips()).count();
  if (room < 8 * kHugePage) {
    return;
  }
  // One block grows the heap, untouched. The heap keeps that room when the block is freed.
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_MAX, 0);
  void* const block = operator new(room, std::nothrow);
  if (void* from = block; block != nullptr && std::align(kHugePage, kHugePage, from, room) != nullptr) {
    madvise(from, room, MADV_HUGEPAGE);
  }
  operator delete(block);
  mallopt(M_MMAP_MAX, kUsualMaps);
#endif
}

}  // namespace systole::cli
