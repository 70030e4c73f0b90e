#pragma once

#include <systole/hal/kernels/matmul_arguments.hpp>

// The SoC's addresses. The DRAM is where a TensorCore expects its HBM, so an address means the same to everyone.
constexpr uint64_t kCores[] = {0x10'0000'0000, 0x20'0000'0000};
constexpr uint64_t kCoreSpan = 0x10'0000'0000;
constexpr uint64_t kDram = systole::hal::map::kHbm;

/// What the driver is asked to do.
struct Request {
  systole::hal::MatmulArguments for_core0;
  systole::hal::MxuCommand for_core1;  ///< On dense matrices in the DRAM.
  uint64_t use[2];
};
