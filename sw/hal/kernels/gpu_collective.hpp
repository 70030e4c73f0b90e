#pragma once

#include <stdint.h>

// What the GPU's collective kernels and their planner must agree on. Sizes are in bytes.
//
// Each warp is a channel of its own, which talks only to the warps of its number on other GPUs. In each round it takes
// one chunk of every piece through the whole collective. While it waits for a peer, the others keep the links busy.
namespace systole::hal::gpu_collective {

inline constexpr unsigned kWarps = 8;  ///< Of a block.
inline constexpr unsigned kThreads = 32 * kWarps;

/// What a warp moves with one instruction.
inline constexpr unsigned kStride = 512;

/// A channel's chunks take turns in so many slots at the receiver.
inline constexpr unsigned kSlots = 2;

/// A flag has a line to itself. A channel has two for each slot.
inline constexpr unsigned kFlagBytes = 128;
inline constexpr unsigned kChannelFlagBytes = 2 * kSlots * kFlagBytes;

/// Half of what the low-latency protocol sends is flags.
constexpr uint64_t low_latency_slot(uint64_t chunk) { return (chunk + kStride - 1) / kStride * 2 * kStride; }

enum class Operation : uint32_t { kSum, kMax, kMin, kProduct, kAnd, kOr };

/// A whole is [segments, members, piece], cut off after `total` bytes. One member's part of it is [segments, piece].
struct Pieces {
  uint64_t piece;
  uint64_t total;
  uint32_t chunk;
  uint32_t chunks;  ///< In a piece.
  uint32_t rounds;
  uint32_t members;
  uint32_t position;  ///< This GPU's, among them.
  uint32_t reduces;   ///< Whether the input is a whole.
  uint32_t gathers;   ///< Whether the output is.
};

inline constexpr uint64_t kNobody = ~uint64_t{0};

/// What some blocks of one GPU send to a peer, or receive from one.
struct Leg {
  uint64_t rank;
  uint64_t offset;
  uint64_t size;
  uint64_t chunk;
};

struct Exchange {
  Leg out;
  Leg in;  ///< From nobody, it fills its place with zeros.
};

}  // namespace systole::hal::gpu_collective
