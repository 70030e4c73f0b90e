#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <systole/sm/device_memory.hpp>

namespace systole::sm {

/// A block's shared memory, or a warp's local memory. It starts as zeros, and takes host memory as it is touched.
/// For a timing-only run it knows which of its words have no value.
class Scratchpad {
 public:
  explicit Scratchpad(std::size_t size)
      : size_(size), bytes_(static_cast<std::byte*>(size == 0 ? nullptr : std::calloc(size + size / 4 + 8, 1))) {
    if (size != 0 && !bytes_) {
      throw std::bad_alloc();
    }
  }

  std::size_t size() const { return size_; }
  std::byte* at(std::size_t offset) const { return bytes_.get() + offset; }
  std::span<const std::byte> bytes() const { return {bytes_.get(), size_}; }

  Origin unknown(std::size_t offset, std::size_t size) const {
    return *std::max_element(origins() + offset / 4, origins() + (offset + size + 3) / 4);
  }

  /// A word that is only partly written does not become known.
  void mark(std::size_t offset, std::size_t size, Origin origin) {
    if (size == 16) {
      std::memset(origins() + offset / 4, origin, 4);  // The usual size, which is then one store.
    } else if (size >= 4 || origin != 0) {
      std::memset(origins() + offset / 4, origin, (size + 3) / 4);
    }
  }

 private:
  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };

  Origin* origins() const { return reinterpret_cast<Origin*>(bytes_.get() + size_); }

  std::size_t size_;
  std::unique_ptr<std::byte, Free> bytes_;
};

}  // namespace systole::sm
