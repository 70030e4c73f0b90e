#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <systole/common/sparse_storage.hpp>

namespace systole {
namespace {

constexpr std::size_t kPageSize = SparseStorage::kPage.count();

/// Zeros from the operating system, which backs only the parts that are touched. A memory that is filling up asks for
/// huge pages instead: they spare it most page faults, and strided tiles most TLB misses.
std::byte* map_page(bool filling_up) {
  void* block = mmap(nullptr, 2 * kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) {
    throw std::bad_alloc();
  }
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(block) % kPageSize;
  std::byte* page = static_cast<std::byte*>(block) + lead;
  if (lead > 0) {
    munmap(block, lead);
  }
  munmap(page + kPageSize, kPageSize - lead);
#ifdef MADV_HUGEPAGE
  madvise(page, kPageSize, filling_up ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return page;
}

}  // namespace

void SparseStorage::Unmap::operator()(std::byte* page) const { munmap(page, kPageSize); }

const std::byte* SparseStorage::find(Address address) const {
  const std::uint64_t index = address / kPageSize;
  if (last_page_ == nullptr || index != last_index_) {
    const auto found = pages_.find(index);
    last_index_ = index;
    last_page_ = found == pages_.end() ? nullptr : found->second.get();
  }
  return last_page_;
}

std::span<std::byte> SparseStorage::page(Address address) {
  if (find(address) == nullptr) {
    last_page_ = map_page(!pages_.empty());
    pages_[last_index_].reset(last_page_);
  }
  return {last_page_, kPageSize};
}

void SparseStorage::read(Address address, std::span<std::byte> into) const {
  while (!into.empty()) {
    const std::size_t offset = address % kPageSize;
    const std::size_t length = std::min(into.size(), kPageSize - offset);
    if (const std::byte* bytes = find(address)) {
      std::memcpy(into.data(), bytes + offset, length);
    } else {
      std::memset(into.data(), 0, length);
    }
    into = into.subspan(length);
    address += length;
  }
}

void SparseStorage::write(Address address, std::span<const std::byte> from) {
  while (!from.empty()) {
    const std::size_t offset = address % kPageSize;
    const std::size_t length = std::min(from.size(), kPageSize - offset);
    // A page that is absent reads as zeros already.
    if (find(address) != nullptr ||
        std::ranges::any_of(from.first(length), [](std::byte one) { return one != std::byte{0}; })) {
      std::memcpy(page(address).data() + offset, from.data(), length);
    }
    from = from.subspan(length);
    address += length;
  }
}

void SparseStorage::gather(const StridedRange& range, std::byte* into) const {
  const std::size_t width = range.width.count();
  range.for_each_run([&](Address run) {
    read(run, {into, width});
    into += width;
  });
}

void SparseStorage::scatter(const StridedRange& range, const std::byte* from) {
  const std::size_t width = range.width.count();
  range.for_each_run([&](Address run) {
    write(run, {from, width});
    from += width;
  });
}

}  // namespace systole
