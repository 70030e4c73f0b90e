#pragma once

#include <filesystem>
#include <systole/host/workload.hpp>

namespace systole {

/// A memory trace as a workload, for a platform of kind `dram`.
Workload trace_workload(const std::filesystem::path& path);

}  // namespace systole
