#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <systole/gpu/gpu_config.hpp>
#include <systole/hal/kernels/gpu_matmul.hpp>
#include <systole/mxu/fold_walk.hpp>
#include <vector>

namespace systole {

/// The GPU's matmul kernels, slowest first.
enum class Rung : std::uint8_t { kNaive, kCoalesced, kShared, kRegisters, kMma, kWgmma };
inline constexpr std::array<std::string_view, 6> kRungNames{"naive",     "coalesced", "shared",
                                                            "registers", "mma",       "wgmma"};

constexpr std::string_view name_of(Rung rung) { return kRungNames.at(static_cast<std::size_t>(rung)); }

/// A product as its main kernel sees it, after any conversion of the operands.
struct GpuProduct {
  Rung rung;
  ProductShape shape;
  DataType type;
  DataType out_type;
  bool stores_c;            ///< Whether the kernel can write c itself, provided that k is not split.
  std::uint64_t batch = 1;  ///< The shipped kernels take one product at a time.
};

/// One compiled kernel.
struct GpuTile {
  unsigned rows;
  unsigned columns;
  unsigned step;  ///< Elements of k.
  unsigned threads;
  unsigned registers;
  unsigned stages = 2;
  Bytes shared{};           ///< Dynamic.
  double shared_reads = 0;  ///< Bytes that its warps read from shared memory in a step.
  Bytes static_shared{};
};

struct GpuTiling {
  GpuTile tile;
  hal::gpu_matmul::Pairing pairing = hal::gpu_matmul::Pairing::kNone;
  std::uint64_t parts = 1;   ///< Of k.
  std::uint64_t steps = 0;   ///< In each part.
  std::uint64_t group = 1;   ///< Rows of tiles, or of pairs of them, in a band of the order in which they run.
  std::uint64_t blocks = 0;  ///< Along x. Only the wgmma kernel's take several tiles, and all parts.
};

/// The rung's kernels for this type that fit the GPU's SMs.
std::vector<GpuTile> tiles_on(const GpuConfig& gpu, Rung rung, DataType type);

/// What should be fastest; or with `asked`, a tile of its m and n with parts of its k. Throws InputError if no such
/// kernel fits.
GpuTiling choose_tiling(const GpuConfig& gpu, const GpuProduct& product, const std::optional<ProductShape>& asked);

/// A way to run a product, and roughly how many cycles it takes. That is for choosing, and is never reported.
struct RatedTiling {
  GpuTiling tiling;
  double cycles = 0;
};

/// The same choice among any kernels that work as the rung's do. There must be one, and all must fit.
RatedTiling best_tiling(const GpuConfig& gpu, const GpuProduct& product, const std::vector<GpuTile>& kernels,
                        const std::optional<ProductShape>& asked = {});

}  // namespace systole
