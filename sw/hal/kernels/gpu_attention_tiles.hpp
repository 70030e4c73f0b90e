#pragma once

// What the GPU's attention kernels and their planner must agree on. Sizes are in bytes.
namespace systole::hal {

/// Tensor-core tiles lie in shared memory as panels of this many 16-bit columns, with the 128-byte swizzle.
inline constexpr unsigned kPanelColumns = 64;
inline constexpr unsigned kPanelRowBytes = 128;

/// Four warps of 16 rows, with one buffer for each of Q, K and V.
struct MmaAttentionTile {
  static constexpr unsigned kRows = 64;
  static constexpr unsigned kWarpRows = 16;
  static constexpr unsigned kThreads = 128;

  unsigned width;  ///< The head size, padded.
  unsigned keys;

  constexpr unsigned shared() const { return 2 * width * (kRows + 2 * keys); }

  /// The blocks that share an SM's registers.
  constexpr unsigned blocks() const { return width + keys < 256 ? 3 : 2; }
};

/// A producer group and two consumer groups of 64 rows, with two buffers for each of K and V.
struct WgmmaAttentionTile {
  static constexpr unsigned kRows = 128;
  static constexpr unsigned kGroupRows = 64;
  static constexpr unsigned kThreads = 384;
  static constexpr unsigned kStages = 2;
  static constexpr unsigned kBarrierBytes = 128;

  unsigned width;

  constexpr unsigned keys() const { return width <= 128 ? 128 : 64; }
  constexpr unsigned shared() const { return 2 * width * (kRows + 2 * kStages * keys()) + kBarrierBytes; }
};

/// Four warps of 8 rows, which hold `width` columns of Q, and of K or V, as f32.
struct GeneralAttentionTile {
  static constexpr unsigned kRows = 32;
  static constexpr unsigned kKeys = 32;
  static constexpr unsigned kThreads = 128;
  static constexpr unsigned kMostWidth = 128;
  static constexpr unsigned kPitch = 33;  ///< In groups of four floats. It is odd, to spread a column over the banks.

  unsigned width;  ///< A multiple of 4.

  constexpr unsigned shared() const { return 4 * (kRows * kKeys + 2 * kPitch * width); }
};

/// What a launch of a kernel that can keep its scores in device memory does with them.
enum class ScorePass : unsigned { kStream, kStore, kLoad };

}  // namespace systole::hal
