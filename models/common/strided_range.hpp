#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <systole/common/units.hpp>

namespace systole {

/// A block of memory of up to four dimensions: runs of `width` contiguous bytes, repeated along three more.
/// Its bytes are ordered run by run, with `outer[0]` changing fastest.
struct StridedRange {
  struct Dimension {
    std::uint64_t count = 1;
    std::uint64_t stride = 0;  ///< Bytes.
    bool operator==(const Dimension&) const = default;
  };

  Address base = 0;
  Bytes width{};
  std::array<Dimension, 3> outer{};

  static StridedRange contiguous(Address base, Bytes size) { return {base, size, {}}; }
  static StridedRange rows(Address base, Bytes width, std::uint64_t count, std::uint64_t stride) {
    return {base, width, {{{count, stride}, {}, {}}}};
  }

  bool operator==(const StridedRange&) const = default;

  std::uint64_t runs() const { return outer[0].count * outer[1].count * outer[2].count; }
  Bytes size() const { return width * runs(); }

  /// Whether it holds at least one byte, and neither its size nor its end overflows. All else here assumes so.
  bool valid() const;

  /// One past the highest address.
  Address end() const {
    Address last = base;
    for (const Dimension& dimension : outer) {
      last += (dimension.count - 1) * dimension.stride;
    }
    return last + width.count();
  }

  /// The same bytes in the same order, with dimensions that continue one another merged.
  StridedRange simplified() const;

  /// The largest block of at most `most` bytes that starts `offset` bytes in. Ranges of the same width and counts are
  /// cut alike, whatever their strides.
  StridedRange piece(Bytes offset, Bytes most) const;

  /// Calls visit(address) for each run, in order.
  template <class Visit>
  void for_each_run(Visit&& visit) const {
    for (std::uint64_t z = 0; z < outer[2].count; ++z) {
      for (std::uint64_t y = 0; y < outer[1].count; ++y) {
        const Address plane = base + z * outer[2].stride + y * outer[1].stride;
        for (std::uint64_t x = 0; x < outer[0].count; ++x) {
          visit(plane + x * outer[0].stride);
        }
      }
    }
  }
};

/// An address that both ranges hold, if there is one. Exact: interleaved ranges do not overlap.
std::optional<Address> shared_address(const StridedRange& a, const StridedRange& b);

/// Like "0x1000 + 64 bytes x 4 (stride 256)".
std::string to_string(const StridedRange& range);

}  // namespace systole
