#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <systole/common/port_config.hpp>
#include <systole/common/sparse_storage.hpp>
#include <vector>

namespace systole {

class PeerPath;

/// Why a timing-only run has no value for something: 1 + the index of the buffer that it comes from. 0 if it has one.
using Origin = std::uint8_t;

/// Where no one buffer can be named.
inline constexpr Origin kSomeBuffer = 255;

/// The bytes that a GPU's caches stand in front of, and the buffers that kernels may touch.
class DeviceMemory {
 public:
  struct Buffer {
    std::string name;
    AddressRange range;
    Origin unknown = 0;
    std::vector<std::uint8_t> known_words{};  ///< If it is unknown only in part: see flag_words.hpp.

    bool holds(Address address, std::uint64_t size) const {
      return range.holds(address) && size <= range.size.count() - (address - range.base);
    }
  };

  DeviceMemory(SparseStorage& bytes, AddressRange window, bool values);

  const AddressRange& window() const { return whole_.range; }

  /// The way to the rest of its cluster; null for a GPU alone.
  PeerPath* peers() const { return peers_; }
  void join(PeerPath& its_peers) { peers_ = &its_peers; }

  /// Once there is one, all else is out of bounds.
  void declare(std::string name, AddressRange range, bool known);

  /// The buffer that holds all these bytes, or null. It stays in place until the next is declared.
  Buffer* find(Address address, std::uint64_t size) {
    return latest_->holds(address, size) ? latest_ : search(address, size);
  }

  /// Valid up to the next multiple of the page size.
  std::byte* at(Address address) {
    const Address offset = address - whole_.range.base;
    if (offset / kPage != page_number_) {
      page_number_ = offset / kPage;
      page_ = bytes_.page(offset).data();
    }
    return page_ + offset % kPage;
  }

  void read(Address address, std::span<std::byte> into) const { bytes_.read(address - whole_.range.base, into); }
  void write(Address address, std::span<const std::byte> from) { bytes_.write(address - whole_.range.base, from); }

  bool has_buffers() const { return !buffers_.empty(); }

  /// Like "12 bytes past the end of c (0x100 to 0x200)".
  std::string whereabouts(Address address) const;

  /// Like "the buffer a".
  std::string name_of(Origin origin) const;

 private:
  static constexpr std::uint64_t kPage = SparseStorage::kPage.count();

  Buffer* search(Address address, std::uint64_t size);

  SparseStorage& bytes_;
  bool values_;
  PeerPath* peers_ = nullptr;
  Buffer whole_;
  std::vector<Buffer> buffers_;
  Buffer* latest_ = &whole_;
  std::uint64_t page_number_ = ~std::uint64_t{0};
  std::byte* page_ = nullptr;
};

}  // namespace systole
