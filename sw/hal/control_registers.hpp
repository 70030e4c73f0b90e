#pragma once

#include <systole/hal/register.hpp>

/// The scalar core's registers: how a host launches firmware, and how firmware learns what it runs on.
namespace systole::hal::control {

inline constexpr uint32_t kArgumentWords = 64;

inline constexpr Register kStart{"start", 0x010, Access::kWrite,
                                 "Runs the loaded firmware from its entry point. A fault if it is running."};
inline constexpr Register kExit{"exit", 0x018, Access::kWrite, "Firmware ends here. Any value but 0 is a fault."};
inline constexpr Register kPrint{"print", 0x020, Access::kWrite, "Prints the PrintRecord at this address."};
inline constexpr Register kAbort{"abort", 0x028, Access::kWrite, "A fault, told by the PrintRecord at this address."};
inline constexpr Register kImage{"image", 0x030, Access::kReadWrite, "The address of an ELF file, for `load`."};
inline constexpr Register kLoad{"load", 0x038, Access::kWrite,
                                "Takes this many bytes at `image` as the firmware, by debug transport and in no time. "
                                "A fault if they are no program that fits, or if firmware is running."};
inline constexpr Register kCoreIndex{"core_index", 0x040, Access::kRead, "This TensorCore's number on its chip."};
inline constexpr Register kCoreCount{"core_count", 0x048, Access::kRead, "TensorCores on the chip."};
inline constexpr Register kMxuCount{"mxu_count", 0x050, Access::kRead, "MXUs in this TensorCore."};
inline constexpr Register kDmaCount{"dma_count", 0x058, Access::kRead, "DMA engines in this TensorCore."};
inline constexpr Register kVmemSize{"vmem_size", 0x060, Access::kRead, "Bytes of VMEM."};
inline constexpr Register kVpuCount{"vpu_count", 0x068, Access::kRead, "1 if this TensorCore has a VPU, else 0."};
inline constexpr Register kChip{"chip", 0x070, Access::kRead, "This chip's number in its slice."};
inline constexpr Register kRank{"rank", 0x078, Access::kRead, "The rank that is placed on this chip."};
inline constexpr Register kChipCount{"chip_count", 0x080, Access::kRead, "Chips in the slice."};
inline constexpr Register kPortCount{"port_count", 0x088, Access::kRead, "ICI ports: 4 or 6, or 0 without a slice."};
inline constexpr Register kCoordinates{"coordinates", 0x090, Access::kRead, "The rank's place along each axis.", 3};
inline constexpr Register kSliceSize{"slice_size", 0x0a8, Access::kRead, "Chips along each axis.", 3};
inline constexpr Register kSliceWraps{"slice_wraps", 0x0c0, Access::kRead, "1 for each axis that wraps round.", 3};
inline constexpr Register kSliceTwisted{"slice_twisted", 0x0d8, Access::kRead, "1 if the torus is twisted."};
inline constexpr Register kArguments{"arguments", 0x200, Access::kReadWrite, "The kernel's arguments.", kArgumentWords};

}  // namespace systole::hal::control
