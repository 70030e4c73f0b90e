#pragma once

#include <systole/hal/register.hpp>

/// Registers that launch a kernel, on a GPU's block scheduler or on an SM alone. Write the others, then `submit`.
namespace systole::hal::gpu {

inline constexpr uint64_t kSpan = 0x2000;
inline constexpr uint32_t kParameterWords = 512;

inline constexpr Register kCompleted{"completed", 0x020, Access::kRead, "Launches finished since reset."};
inline constexpr Register kSubmit{"submit", 0x028, Access::kWrite,
                                  "Launches the kernel. A fault if there is no room or the launch makes no sense."};
inline constexpr Register kKernel{"kernel", 0x200, Access::kReadWrite, "The number that `add_kernel` gave it."};
inline constexpr Register kGrid{"grid", 0x208, Access::kReadWrite, "Blocks along x, y and z; 0 counts as 1.", 3};
inline constexpr Register kBlock{"block", 0x220, Access::kReadWrite, "Threads, likewise.", 3};
inline constexpr Register kCluster{"cluster", 0x238, Access::kReadWrite, "Blocks of a cluster, likewise.", 3};
inline constexpr Register kSharedBytes{"shared_bytes", 0x250, Access::kReadWrite, "Dynamic shared memory."};
inline constexpr Register kRegisters{"registers", 0x258, Access::kReadWrite, "Of a thread; 0 to have them estimated."};
inline constexpr Register kParameters{"parameters", 0x1000, Access::kReadWrite, "The kernel's, as it lays them out.",
                                      kParameterWords};

/// Only the block scheduler has this one.
inline constexpr Register kStream{"stream", 0x260, Access::kReadWrite, "Launches of one stream run in order."};

}  // namespace systole::hal::gpu
