#pragma once

#include <cstddef>
#include <span>
#include <systole/numerics/data_type.hpp>
#include <vector>

namespace systole {

/// Converts blocks of the host's numbers to an element type, and notices those that the type cannot hold.
class CheckedCast {
 public:
  explicit CheckedCast(DataType to) : to_(to) {}

  /// T is float, double or a fixed-width integer. Floats going to a float type are rounded once and must not
  /// overflow; every other value must be kept exactly. If the result is false, bytes() means nothing.
  template <class T>
  bool cast(std::span<const T> values);

  /// The last block's elements.
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  template <class T>
  bool round_floats(std::span<const T> values);
  template <class T>
  bool integers_to_floats(std::span<const T> values);

  DataType to_;
  std::vector<std::byte> bytes_;
  std::vector<float> floats_;
  std::vector<float> widened_;
};

}  // namespace systole
