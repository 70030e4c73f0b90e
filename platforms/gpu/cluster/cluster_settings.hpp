#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/pod/slice.hpp>
#include <vector>

namespace systole {

/// Those of `nvlink` and `infiniband`.
std::vector<Setting> cluster_settings();

/// Of one GPU.
ClusterConfig cluster_config(const Description& description);

/// With the slice's GPUs in its cluster. Throws InputError if they cannot form one.
GpuConfig on_slice(GpuConfig gpu, const Slice& slice);

}  // namespace systole
