#pragma once

#include <functional>
#include <systole/compiler/gpu/code/kernel_writer.hpp>

// Tiles in shared memory, and the ring of stages that keeps them coming.
namespace systole::compiler::cuda {

/// Lines of neighbouring elements. They are padded, so that a column spreads over the banks; or else cut into panels of
/// 128 bytes and swizzled, as wgmma reads them.
struct SharedTile {
  static constexpr std::uint64_t kPanelWidth = 128;

  DataType type = DataType::kBf16;
  std::uint64_t lines = 0;
  std::uint64_t length = 0;
  bool swizzled = false;
  Index start{};

  std::uint64_t bytes() const;
  std::uint64_t panel_bytes() const { return lines * kPanelWidth; }
  Index at(PtxWriter& out, const Index& line, const Index& position) const;
  SharedTile moved(const Index& offset) const { return {type, lines, length, swizzled, start + offset}; }
};

/// Where a tile's elements come from.
struct TileSource {
  struct Spot {
    Index address;
    Guard inside{};  ///< Where it fails, the tile gets zeros. The address must still be a valid one.
  };

  DataType type = DataType::kBf16;
  std::uint64_t run = 1;  ///< So many are aligned neighbours.
  bool across = false;    ///< Those go to as many lines of the tile, and not along one.
  std::function<Spot(const Index& line, const Index& position)> locate{};

  /// Whether cp.async can bring it, with no register in between.
  bool is_direct(DataType tile) const { return type == tile && !across && run * hal::size_of(type) >= 4; }
};

/// What remains to be written of some fetches: the stores of what came through registers.
using Arrivals = std::vector<std::function<void()>>;

/// Starts to fill a tile, with all the block's threads.
void fetch_tile(KernelWriter& out, const SharedTile& tile, const TileSource& source, const Guard& wanted,
                Arrivals& arrivals);

/// A loop whose steps each use one stage, which is fetched some steps ahead.
struct StageRing {
  std::uint64_t stages = 2;
  std::uint64_t ahead = 1;  ///< Fewer than the stages. By two, if a step's products may outlast it.
  std::uint64_t stage_bytes = 0;
  bool for_wgmma = false;

  /// Each gets the step, and its stage's offset in bytes.
  using Fetch = std::function<void(const Index&, const Index&, const Guard& wanted, Arrivals&)>;

  /// It must call `fetch_ahead` once, at a point where that holds up no product.
  using Use = std::function<void(const Index&, const Index&, const std::function<void()>& fetch_ahead)>;

  /// `arrivals` are those of other tiles, which the first step needs.
  void run(KernelWriter& out, const Index& steps, const Fetch& fetch, const Use& use, Arrivals arrivals = {}) const;
};

}  // namespace systole::compiler::cuda
