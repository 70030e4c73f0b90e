#pragma once

// Shuffles, votes and reductions within a warp.
#include "language.cuh"

namespace systole::gpu {

inline constexpr unsigned kAllLanes = 0xFFFFFFFFU;

/// Moves a value of any size by applying `move` to each of its 32-bit words.
template <class T, class Move>
SYSTOLE_DEVICE T by_words(T value, Move move) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) {
    word = move(word);
  }
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

constexpr int shuffle_segments(int width) { return (32 - width) << 8; }

}  // namespace systole::gpu

#define SYSTOLE_SHUFFLE(name, mode, clamp)                                                                            \
  template <class T>                                                                                                  \
  SYSTOLE_DEVICE T name(unsigned mask, T value, int lane, int width = 32) {                                           \
    const int limits = systole::gpu::shuffle_segments(width) | (clamp);                                               \
    return systole::gpu::by_words(value,                                                                              \
                                  [=](int word) { return __nvvm_shfl_sync_##mode##_i32(mask, word, lane, limits); }); \
  }
SYSTOLE_SHUFFLE(__shfl_sync, idx, 31)
SYSTOLE_SHUFFLE(__shfl_up_sync, up, 0)
SYSTOLE_SHUFFLE(__shfl_down_sync, down, 31)
SYSTOLE_SHUFFLE(__shfl_xor_sync, bfly, 31)
#undef SYSTOLE_SHUFFLE

SYSTOLE_DEVICE int __all_sync(unsigned mask, int vote) { return __nvvm_vote_all_sync(mask, vote != 0); }
SYSTOLE_DEVICE int __any_sync(unsigned mask, int vote) { return __nvvm_vote_any_sync(mask, vote != 0); }
SYSTOLE_DEVICE unsigned __ballot_sync(unsigned mask, int vote) { return __nvvm_vote_ballot_sync(mask, vote != 0); }

SYSTOLE_DEVICE unsigned __activemask() {
  unsigned mask;
  asm volatile("activemask.b32 %0;" : "=r"(mask));
  return mask;
}

template <class T>
SYSTOLE_DEVICE unsigned __match_any_sync(unsigned mask, T value) {
  if constexpr (sizeof(T) == 8) {
    return __nvvm_match_any_sync_i64(mask, systole::gpu::bit_cast<long long>(value));
  } else {
    return __nvvm_match_any_sync_i32(mask, systole::gpu::bit_cast<unsigned>(+value));
  }
}

#define SYSTOLE_REDUCE(name, T, operation) \
  SYSTOLE_DEVICE T __reduce_##name##_sync(unsigned mask, T value) { return __nvvm_redux_sync_##operation(value, mask); }
SYSTOLE_REDUCE(add, int, add)
SYSTOLE_REDUCE(min, int, min)
SYSTOLE_REDUCE(max, int, max)
SYSTOLE_REDUCE(add, unsigned, add)
SYSTOLE_REDUCE(min, unsigned, umin)
SYSTOLE_REDUCE(max, unsigned, umax)
SYSTOLE_REDUCE(and, unsigned, and)
SYSTOLE_REDUCE(or, unsigned, or)
SYSTOLE_REDUCE(xor, unsigned, xor)
#undef SYSTOLE_REDUCE

namespace systole::gpu {

/// The same value, in a way that tells ptxas that all lanes agree, so that it may use a uniform register.
template <class T>
SYSTOLE_DEVICE T uniform(T value) {
  return __shfl_sync(kAllLanes, value, 0);
}

/// True in one lane of a converged warp. Hopper.
SYSTOLE_DEVICE bool elect_one() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

}  // namespace systole::gpu
