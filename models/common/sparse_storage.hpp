#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <systole/common/strided_range.hpp>
#include <systole/common/units.hpp>
#include <unordered_map>

namespace systole {

/// The bytes of a simulated memory. They read as zeros, and take no host memory, until they are written.
class SparseStorage {
 public:
  static constexpr Bytes kPage = 2_MiB;

  void read(Address address, std::span<std::byte> into) const;
  void write(Address address, std::span<const std::byte> from);

  /// The range's bytes, packed densely.
  void gather(const StridedRange& range, std::byte* into) const;
  void scatter(const StridedRange& range, const std::byte* from);

  /// The page that holds an address, which stays where it is for as long as the storage does.
  std::span<std::byte> page(Address address);

  Bytes allocated() const { return kPage * pages_.size(); }

 private:
  struct Unmap {
    void operator()(std::byte* page) const;
  };

  const std::byte* find(Address address) const;

  std::unordered_map<std::uint64_t, std::unique_ptr<std::byte, Unmap>> pages_;
  mutable std::uint64_t last_index_ = 0;
  mutable std::byte* last_page_ = nullptr;
};

}  // namespace systole
