#pragma once

#include <cstddef>
#include <cstdint>
#include <systole/hal/vpu_code.hpp>

namespace systole::vpu {

/// Kernels touch whole multiples of this many words, so every buffer has that much to spare.
inline constexpr std::size_t kPadding = 16;

struct Source {
  const std::uint32_t* words = nullptr;
  std::size_t mask = ~std::size_t{0};  ///< Of indices. With 0, kPadding equal words stand for any number of them.
};

/// Applies an operation lane by lane. `out` may be a source.
using Kernel = void (*)(std::uint32_t* out, const Source* sources, std::size_t count);

// For the operations from kSelect on: each is in one of the two, and null in the other. They give the same bits on
// every host, but for which NaN.
Kernel arithmetic_kernel(hal::vpu::Op op);
Kernel function_kernel(hal::vpu::Op op);

}  // namespace systole::vpu
