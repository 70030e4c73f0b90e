#pragma once

// What the GPU's vector kernels and their planner must agree on.
namespace systole::hal {

/// The most that a thread moves with one instruction.
inline constexpr unsigned kPackBytes = 16;

/// A block of add or copy.
inline constexpr unsigned kElementwiseThreads = 256;
inline constexpr unsigned kElementwisePacks = 4;  ///< Of each thread.

inline constexpr unsigned kMostRowThreads = 1024;

/// Where the warps of a row meet, at the start of shared memory: two floats for each.
inline constexpr unsigned kRowMeetingBytes = 256;

/// The packs that a thread of softmax or rmsnorm loads before it uses any. They make at most 32 values.
constexpr unsigned row_batch(unsigned pack_elements) { return pack_elements == 1 ? 8 : (pack_elements == 16 ? 1 : 4); }

}  // namespace systole::hal
