#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/gpu/stream_command.hpp>
#include <systole/report/kernel_record.hpp>

namespace systole::cli {

/// Of a launch that has finished.
KernelRecord kernel_record(const KernelLaunch& launch, const CommandOutcome& outcome, const GpuConfig& gpu);

}  // namespace systole::cli
