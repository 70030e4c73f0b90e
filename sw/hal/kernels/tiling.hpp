#pragma once

#include <stdint.h>

// Arithmetic that kernels and their planners must agree on.
namespace systole::hal {

constexpr uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }
constexpr uint64_t blocks_in(uint64_t length, uint64_t block) { return (length + block - 1) / block; }

/// A stretch of one dimension.
struct Extent {
  uint64_t start = 0;
  uint64_t size = 0;
};

/// Block `index`, when `length` is cut into blocks of `block`. The last may be short, and those past it are empty.
constexpr Extent block_of(uint64_t length, uint64_t block, uint64_t index) {
  const uint64_t start = smaller(index * block, length);
  return {start, smaller(block, length - start)};
}

/// The block size that cuts `length` into at most `parts` blocks of whole granules.
constexpr uint64_t share_of(uint64_t length, uint64_t parts, uint64_t granule) {
  return smaller(length, blocks_in(blocks_in(length, granule), parts) * granule);
}

}  // namespace systole::hal
