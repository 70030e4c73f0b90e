#pragma once

#include <filesystem>
#include <string>
#include <systole/config/flat_yaml.hpp>
#include <vector>

namespace systole {

/// By its name.
bool is_scalesim_config(const std::filesystem::path& path);

/// SCALE-Sim's configuration, as the leaves of a description. Adds a warning that names the keys that have no effect.
std::vector<YamlLeaf> read_scalesim_config(const std::filesystem::path& path, std::vector<std::string>& warnings);

}  // namespace systole
