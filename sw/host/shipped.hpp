#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <systole/catalog/platform_config.hpp>
#include <systole/scalar/program.hpp>
#include <vector>

// Linking systole::host defines it as the package's share/systole.
#ifndef SYSTOLE_DATA_DIR
#define SYSTOLE_DATA_DIR ""
#endif

// The presets and kernels that come with Systole. Each is looked for in `data` or, if that folder is gone, in
// ../share/systole from the running program. If it is not found, InputError is thrown.
namespace systole {

/// ../share/systole from the running program, whether or not it exists.
std::filesystem::path data_beside_program();

/// A preset like "tpu-v5e", or a description's file, with overrides like "mxu.count=2".
PlatformConfig shipped_platform(std::string_view name, const std::vector<std::string>& overrides = {},
                                const std::filesystem::path& data = SYSTOLE_DATA_DIR);

/// A kernel like "matmul", as a planner's FirmwareLaunch names it.
std::shared_ptr<const Program> shipped_kernel(std::string_view name,
                                              const std::filesystem::path& data = SYSTOLE_DATA_DIR);

/// The file of a GPU's kernels, as a planner's KernelCall names it.
std::filesystem::path shipped_ptx(std::string_view name, const std::filesystem::path& data = SYSTOLE_DATA_DIR);

}  // namespace systole
