#pragma once

#include <cstdint>
#include <vector>

namespace systole {

/// The spans of time in which a shared resource is taken. The owner chooses the unit of time.
class Timeline {
 public:
  struct Span {
    std::uint64_t from;
    std::uint64_t to;
  };

  /// Takes the earliest `length` of free time from `from` on, filling gaps, and returns where that ends.
  std::uint64_t reserve(std::uint64_t from, std::uint64_t length);

  /// Marks [from, to) as taken, whether or not it was.
  void cover(std::uint64_t from, std::uint64_t to);

  /// Nothing will be asked about the time before `now` any more, so its spans can go.
  void forget_before(std::uint64_t now);

  /// All the time taken before `end`, forgotten spans included.
  std::uint64_t taken_before(std::uint64_t end) const;

  /// Those not yet forgotten.
  const std::vector<Span>& spans() const { return spans_; }

  /// Where the last span ends.
  std::uint64_t end() const { return end_; }

 private:
  std::vector<Span> spans_;  ///< In order, and none touching the next.
  std::uint64_t forgotten_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace systole
