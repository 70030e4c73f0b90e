#pragma once

#include <systole/host/gpu/gpu_launch.hpp>
#include <systole/host/launch/leaves.hpp>

namespace systole::launch {

/// A PTX kernel's `args`, or the members of a struct among them.
std::vector<GpuArgument> read_gpu_arguments(const YamlLeaf& list, const Names& buffers);

}  // namespace systole::launch
