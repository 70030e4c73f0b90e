#pragma once

#include <optional>
#include <systole/host/matmul/gpu_matmul_tiling.hpp>
#include <systole/host/workload.hpp>

namespace systole {

Workload matmul_workload();

/// What --tiles and, on a GPU, --kernel ask for. They throw InputError.
std::optional<ProductShape> tiles_of(const WorkloadRequest& request);
std::optional<Rung> rung_of(const WorkloadRequest& request);

}  // namespace systole
