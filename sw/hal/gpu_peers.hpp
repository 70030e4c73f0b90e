#pragma once

#include <stdint.h>

/// How a GPU of a cluster addresses the memory of others. The top 16 bits of an address choose a window, and the rest
/// is an address as its owner sees it. Window 0 is the GPU's own memory, and window 1 + r that of rank r.
namespace systole::hal::peers {

inline constexpr unsigned kWindowShift = 48;

/// All GPUs of the NVLink domain at once.
inline constexpr uint64_t kMulticastWindow = 0x4000;

constexpr uint64_t window_of(uint64_t address) { return address >> kWindowShift; }
constexpr uint64_t own(uint64_t address) { return address & ((uint64_t{1} << kWindowShift) - 1); }
constexpr uint64_t on_rank(uint64_t address, uint64_t rank) { return own(address) | (rank + 1) << kWindowShift; }
constexpr uint64_t multicast(uint64_t address) { return own(address) | kMulticastWindow << kWindowShift; }

}  // namespace systole::hal::peers
