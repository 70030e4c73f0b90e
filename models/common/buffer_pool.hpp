#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <systole/common/units.hpp>
#include <utility>
#include <vector>

namespace systole {

/// Staging buffers for data in flight. The one returned last is lent first, while the host's cache still holds it.
class BufferPool {
 public:
  class Buffer {
   public:
    std::span<std::byte> bytes() const { return {block_.get(), size_}; }

   private:
    friend class BufferPool;
    static constexpr std::align_val_t kCacheLine{64};
    struct Free {
      void operator()(std::byte* block) const { ::operator delete(block, kCacheLine); }
    };

    std::unique_ptr<std::byte, Free> block_;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
  };

  /// With `values` off every buffer is empty, which is how a timing-only run moves no data.
  explicit BufferPool(bool values) : values_(values) {}

  /// Its contents are arbitrary.
  Buffer take(Bytes size) {
    Buffer buffer;
    if (!values_) {
      return buffer;
    }
    if (!free_.empty()) {
      buffer = std::move(free_.back());
      free_.pop_back();
    }
    buffer.size_ = size.count();
    if (buffer.capacity_ < buffer.size_) {
      buffer.block_.reset(static_cast<std::byte*>(::operator new(buffer.size_, Buffer::kCacheLine)));
      buffer.capacity_ = buffer.size_;
    }
    return buffer;
  }

  void give_back(Buffer& buffer) {
    if (buffer.block_) {
      free_.push_back(std::exchange(buffer, {}));
    }
  }

 private:
  bool values_;
  std::vector<Buffer> free_;
};

}  // namespace systole
