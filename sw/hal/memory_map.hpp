#pragma once

#include <systole/hal/register.hpp>

/// Addresses as a TensorCore's own units see them. Seen from outside, its register socket starts at kRegisters.
namespace systole::hal::map {

// The scalar core's own, where sw/tpu/kernel.ld places firmware. The other units reach only the data memory.
inline constexpr Address kInstructionMemory = 0x0001'0000;
inline constexpr Address kDataMemory = 0x0800'0000;

inline constexpr Address kRegisters = 0x1000'0000;
inline constexpr uint64_t kUnitSpan = 0x1000;
inline constexpr uint64_t kSemaphoreSpan = 0x1'0000;
inline constexpr unsigned kMostDmaEngines = 32;
inline constexpr unsigned kMostMxus = 64;

inline constexpr Address kControl = kRegisters;
inline constexpr Address kSemaphores = kRegisters + 0x1'0000;
constexpr Address dma(uint64_t index) { return kRegisters + 0x2'0000 + index * kUnitSpan; }
constexpr Address mxu(uint64_t index) { return kRegisters + 0x4'0000 + index * kUnitSpan; }
inline constexpr Address kVpu = kRegisters + 0x8'0000;
constexpr Address send_queue(uint64_t index) { return kRegisters + 0x9'0000 + index * kUnitSpan; }

inline constexpr Address kVmem = 0x2000'0000;

/// The room that firmware gives a buffer in VMEM. The hardware needs no alignment.
constexpr uint64_t vmem_aligned(uint64_t bytes) { return (bytes + 63) / 64 * 64; }

/// From here up, addresses leave the core by its memory socket, less this base.
inline constexpr Address kHbm = 0x100'0000'0000;
inline constexpr uint64_t kOutsideSpan = 0xf00'0000'0000;

/// The SRAM that a chip's cores share, if it has one.
inline constexpr Address kCmem = 0x600'0000'0000;

/// The registers of the chip's DMA engine for the host, and the host's memory, across PCIe.
inline constexpr Address kHostDma = 0x700'0000'0000;
inline constexpr Address kHostMemory = 0x800'0000'0000;
inline constexpr uint64_t kHostMemorySpan = 0x800'0000'0000;

}  // namespace systole::hal::map
