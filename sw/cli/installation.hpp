#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <systole/config/description.hpp>

namespace systole::cli {

/// share/systole, beside the folder that holds the program: so in the build tree, and in an install wherever it is
/// moved.
std::filesystem::path data_directory();

/// A preset or a file, with KEY=VALUE overrides.
Description load_platform(std::string_view name_or_path, std::span<const std::string> overrides);

}  // namespace systole::cli
