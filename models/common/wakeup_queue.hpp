#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

/// A priority queue of things to do, by cycle and then by number, that stays quick with a pod's 100,000 entries.
///
/// It is a radix heap (Ahuja et al., 1990): entries lie unsorted in buckets, by the highest digit in which their cycle
/// differs from the one in hand, and only that one's are sorted.
class WakeupQueue {
 public:
  struct Entry {
    Cycles at;
    std::uint32_t number;
    auto operator<=>(const Entry&) const = default;
  };

  bool empty() const { return size_ == 0; }

  void push(Entry entry) {
    ++size_;
    if (entry.at > reached_) {
      file(entry);
    } else {
      late_.push_back(entry);
      std::ranges::push_heap(late_, std::greater<>());
    }
  }

  /// These two need an entry.
  Entry top() {
    if (sorted_.empty() && late_.empty()) {
      advance();
    }
    return late_is_first() ? late_.front() : sorted_.back();
  }

  /// An entry of the cycle in hand that is likely to come next, or null.
  const Entry* upcoming() const { return sorted_.empty() ? nullptr : &sorted_.back(); }

  /// Takes what top() last gave.
  void pop() {
    --size_;
    if (late_is_first()) {
      std::ranges::pop_heap(late_, std::greater<>());
      late_.pop_back();
    } else {
      sorted_.pop_back();
    }
  }

 private:
  static constexpr unsigned kDigitBits = 6;
  static constexpr unsigned kDigits = 11;

  bool late_is_first() const { return !late_.empty() && (sorted_.empty() || late_.front() < sorted_.back()); }

  void file(Entry entry) {
    const auto place = static_cast<unsigned>(std::bit_width(entry.at.count() ^ reached_.count()) - 1) / kDigitBits;
    const std::uint64_t digit = entry.at.count() >> (place * kDigitBits) & ((1U << kDigitBits) - 1);
    buckets_[place][digit].push_back(entry);
    used_[place] |= std::uint64_t{1} << digit;
  }

  void advance() {
    std::size_t place = 0;
    while (used_[place] == 0) {
      ++place;
    }
    std::vector<Entry>& bucket = buckets_[place][static_cast<std::size_t>(std::countr_zero(used_[place]))];
    used_[place] &= used_[place] - 1;
    reached_ = std::ranges::min(bucket, {}, &Entry::at).at;
    for (const Entry entry : bucket) {
      if (entry.at == reached_) {
        sorted_.push_back(entry);
      } else {
        file(entry);
      }
    }
    bucket.clear();
    if (place >= 2) {
      bucket.shrink_to_fit();  // Each of these comes to hold most of the entries in its turn.
    }
    // Chips in step ask for a cycle in the order of their numbers.
    std::ranges::reverse(sorted_);
    if (!std::ranges::is_sorted(sorted_, std::greater<>(), &Entry::number)) {
      std::ranges::sort(sorted_, std::greater<>(), &Entry::number);
    }
  }

  Cycles reached_;
  std::size_t size_ = 0;
  std::vector<Entry> sorted_;  ///< Those for `reached_`, the first last.
  std::vector<Entry> late_;    ///< A heap of those that were pushed for a cycle up to `reached_`.
  std::array<std::uint64_t, kDigits> used_{};
  std::array<std::array<std::vector<Entry>, 1U << kDigitBits>, kDigits> buckets_;
};

}  // namespace systole
