#pragma once

#include <filesystem>
#include <systole/host/workload.hpp>

namespace systole::compiler::stablehlo {

/// Reads a file of StableHLO text. Throws InputError if it is not that.
Workload module_workload(const std::filesystem::path& path);

}  // namespace systole::compiler::stablehlo
