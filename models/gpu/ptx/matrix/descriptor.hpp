#pragma once

#include <cstdint>
#include <span>
#include <systole/ptx/matrix/tiles.hpp>

namespace systole::ptx::matrix {

/// One of wgmma's matrices in shared memory.
struct SharedMatrix {
  std::uint64_t descriptor;
  bool k_major;
  char name;  ///< For messages.
};

/// Copies `count` x `depth` tiles, with k running fastest, from the `first` along M or N. The rows of a tile that is
/// not K-major each have one k. Throws Fault for a byte outside the block's memory.
void gather(const SharedMatrix& matrix, std::span<const std::byte> shared, std::uint32_t first, std::uint32_t count,
            std::uint32_t depth, Tile* tiles);

}  // namespace systole::ptx::matrix
