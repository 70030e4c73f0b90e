#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <systole/ptx/instruction.hpp>
#include <systole/ptx/matrix/descriptor.hpp>

namespace systole::ptx::matrix {
namespace {

/// A descriptor's fields, in bytes.
struct Layout {
  std::uint32_t start;
  std::uint32_t leading;
  std::uint32_t stride;
  std::uint32_t pattern_start;
  std::uint32_t pitch;  ///< From one row of a tile to the next: the swizzle's width, or 16 without one.

  explicit Layout(std::uint64_t bits)
      : start(field(bits)),
        leading(field(bits >> 16U)),
        stride(field(bits >> 32U)),
        pattern_start(static_cast<std::uint32_t>(bits >> 49U & 7U) << 7U),
        pitch(bits >> 62U == 0 ? 16 : 256U >> (bits >> 62U)) {}

  static std::uint32_t field(std::uint64_t bits) { return static_cast<std::uint32_t>(bits & 0x3fffU) << 4U; }

  /// Before swizzling.
  std::uint32_t tile_at(bool k_major, std::uint32_t index, std::uint32_t step) const {
    if (pitch == kRowBytes) {
      return start + index * stride + step * leading;
    }
    const std::uint32_t along = (k_major ? step : index) * 16;
    const std::uint32_t across = k_major ? index : step;
    return start + across * stride + (along >> std::countr_zero(pitch)) * leading + (along & (pitch - 1));
  }

  std::uint32_t swizzled(std::uint32_t address) const {
    return address ^ ((address - pattern_start) >> 3U & (pitch - 16));
  }
};

void check_rows(const SharedMatrix& matrix, std::uint32_t tile, std::size_t end) {
  const Layout layout(matrix.descriptor);
  for (std::uint32_t row = 0; row < kTileRows; ++row) {
    const std::uint32_t address = layout.swizzled(tile + row * layout.pitch);
    if (address < kSharedStart || address + kRowBytes > end) {
      throw Fault(fmt::format(
          "wgmma's descriptor of {} (start {:#x}, leading byte offset {}, stride byte offset {}) reaches shared "
          "address {:#x}, but the block's shared memory is from {:#x} to {:#x}",
          matrix.name, layout.start, layout.leading, layout.stride, address, kSharedStart, end));
    }
  }
}

}  // namespace

void gather(const SharedMatrix& matrix, std::span<const std::byte> shared, std::uint32_t first, std::uint32_t count,
            std::uint32_t depth, Tile* tiles) {
  const Layout layout(matrix.descriptor);
  const bool k_major = matrix.k_major;
  for (std::uint32_t step = 0; step < depth; ++step) {
    // Every swizzle repeats after 1024 bytes, so most tiles of a step have their rows in the same places.
    std::array<std::uint32_t, kTileRows> rows{};
    std::uint32_t phase = 1;
    for (std::uint32_t index = 0; index < count; ++index) {
      const std::uint32_t tile = layout.tile_at(k_major, first + index, step);
      if (tile < kSharedStart || ((tile + 7 * layout.pitch) | 127U) >= shared.size()) {
        check_rows(matrix, tile, shared.size());
      }
      if (tile % 1024 != phase) {
        phase = tile % 1024;
        for (std::uint32_t row = 0; row < kTileRows; ++row) {
          rows[row] = layout.swizzled(phase + row * layout.pitch);
        }
      }
      std::byte* const to = tiles[index * depth + step].bytes.data();
      const std::byte* const from = shared.data() + (tile - phase);
      for (std::size_t row = 0; row < kTileRows; ++row) {
        std::memcpy(to + row * kRowBytes, from + rows[row], kRowBytes);
      }
    }
  }
}

}  // namespace systole::ptx::matrix
