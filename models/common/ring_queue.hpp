#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace systole {

/// A queue of plain values that takes no memory until it is used, and allocates only to grow. Growing moves them.
template <class T>
class RingQueue {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }

  T& operator[](std::size_t index) { return items_[(first_ + index) & (capacity_ - 1)]; }
  T& front() { return items_[first_]; }
  T& back() { return (*this)[size_ - 1]; }

  T& push_back(const T& item) {
    if (size_ == capacity_) {
      grow();
    }
    return (*this)[size_++] = item;
  }

  /// An empty queue starts again at its first place, which the host's cache is likeliest to hold.
  void pop_front() { first_ = --size_ == 0 ? 0 : (first_ + 1) & (capacity_ - 1); }
  void clear() { first_ = size_ = 0; }

 private:
  void grow() {
    const std::uint32_t capacity = capacity_ == 0 ? 1 : 2 * capacity_;
    auto items = std::make_unique<T[]>(capacity);
    for (std::size_t i = 0; i < size_; ++i) {
      items[i] = (*this)[i];
    }
    items_ = std::move(items);
    capacity_ = capacity;
    first_ = 0;
  }

  std::unique_ptr<T[]> items_;
  std::uint32_t capacity_ = 0;  ///< A power of two, once it is used.
  std::uint32_t first_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace systole
