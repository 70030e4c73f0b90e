#pragma once

#include <filesystem>
#include <systole/host/gpu/gpu_launch.hpp>
#include <systole/host/launch/leaves.hpp>

namespace systole::launch {

/// By LaunchMode.
inline constexpr std::array<std::string_view, 4> kModeNames{"stream", "graph", "programmatic", "collective"};

/// By its extension.
bool is_gpu_kernel(const std::filesystem::path& path);

/// Those that a launch file for a GPU may have at its top.
Names gpu_file_keys();

/// All that a launch file for a GPU says, but its buffers. There is at least one step.
GpuLaunch read_gpu_steps(Leaves file, const std::filesystem::path& folder, const Names& buffers);

}  // namespace systole::launch
