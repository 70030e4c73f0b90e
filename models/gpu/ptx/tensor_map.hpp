#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <systole/ptx/actions.hpp>
#include <vector>

namespace systole::ptx {

/// The 128 bytes that describe a tensor to the TMA. PTX leaves them opaque; this is Systole's encoding. Dimensions are
/// innermost first.
struct TensorMap {
  static constexpr unsigned kMostDimensions = 5;
  static constexpr unsigned kAlignment = 64;

  /// Numbered as tensormap.replace numbers them.
  // clang-format off
  enum class Element : std::uint32_t {
    kU8, kU16, kU32, kS32, kU64, kS64, kF16, kF32, kF32Ftz, kF64, kBf16, kTf32, kTf32Ftz,
  };
  // clang-format on

  Address base = 0;
  std::array<std::uint64_t, kMostDimensions - 1> strides{};  ///< Bytes, from the second dimension on.
  std::array<std::uint32_t, kMostDimensions> sizes{};
  std::array<std::uint32_t, kMostDimensions> box{};
  std::array<std::uint32_t, kMostDimensions> steps{};  ///< Element strides.
  std::uint32_t last_dimension = 0;                    ///< The rank, less one.
  Element element = Element::kU8;
  std::uint32_t interleave = 0;
  std::uint32_t swizzle = 0;  ///< 0 for none, then 32, 64 and 128 bytes.
  std::uint32_t fills_with_nan = 0;
  std::array<std::uint32_t, 2> unused{};

  unsigned element_size() const;

  /// What a copy moves to or from shared memory, filled elements included.
  std::uint32_t box_bytes() const;

  /// Of a box's innermost dimension.
  std::uint32_t row_bytes() const { return box[0] * element_size(); }

  /// From one row to the next in shared memory. A swizzled row takes the whole width, and leaves the rest of it alone.
  std::uint32_t row_pitch() const { return swizzle == 0 ? row_bytes() : 16U << swizzle; }

  /// What fills a box outside the tensor, repeated to 8 bytes.
  std::uint64_t filler() const;

  /// Where a shared address lands.
  std::uint32_t swizzled(std::uint32_t address) const {
    return address ^ (((address >> 7U) & ((1U << swizzle) - 1)) << 4U);
  }
};
static_assert(sizeof(TensorMap) == 128);

/// Throws InputError with the rule that the map breaks.
void validate(const TensorMap& map);

/// A run of a box's bytes that lies inside the tensor.
struct BoxRun {
  Address global;
  std::uint32_t shared;  ///< From the start of the box, before swizzling.
  std::uint32_t size;
};

/// Replaces `runs` with those of the box at these coordinates, in order. The map is valid, and has as many dimensions.
/// Throws Fault unless the box starts on a multiple of 16 bytes.
void find_runs(const TensorMap& map, std::span<const std::int32_t> coordinates, std::vector<BoxRun>& runs);

/// Does to elements what a load does on their way to shared memory: it rounds f32 to a map's tf32.
void convert_loaded(const TensorMap& map, std::span<std::byte> elements);

/// Null if the reduction does not apply to the map's elements.
Combine combine_of(const TensorMap& map, Reduction reduction);

}  // namespace systole::ptx
