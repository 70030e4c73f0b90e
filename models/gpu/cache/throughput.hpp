#pragma once

#include <array>
#include <cstdint>
#include <systole/common/units.hpp>

namespace systole {

/// A port that carries so many bytes a cycle, for requests that come slightly out of order and far too often for a
/// Timeline. Time is cut into buckets of a few dozen cycles, and a request takes the first room from its own on.
class Throughput {
 public:
  explicit Throughput(double bytes_per_cycle);

  /// The cycle in which the first of the bytes passes.
  Cycles take(Cycles at, unsigned bytes);

 private:
  struct Bucket {
    std::uint32_t number = 0;
    std::uint32_t used = 0;
  };

  std::uint32_t& used_in(std::uint64_t number) {
    Bucket& bucket = buckets_[number % buckets_.size()];
    if (bucket.number != static_cast<std::uint32_t>(number)) {
      bucket = {static_cast<std::uint32_t>(number), 0};
    }
    return bucket.used;
  }

  unsigned length_bits_ = 5;
  std::uint32_t capacity_;

  /// The latest run of full buckets, which may be longer than the ring.
  std::uint64_t full_from_ = 0;
  std::uint64_t full_to_ = 0;
  std::array<Bucket, 256> buckets_{};
};

}  // namespace systole
