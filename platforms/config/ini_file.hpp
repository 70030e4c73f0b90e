#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace systole {

struct IniEntry {
  std::string key;
  std::string value;   ///< Without quotes or a comment.
  std::string origin;  ///< Like "scale.cfg:7".
};

/// The entries of all sections, in order. A key ends at ':' or '='. Comments start with '#' or ';'. Throws InputError
/// for any other line, or a file over 1 MiB.
std::vector<IniEntry> read_ini_file(const std::filesystem::path& path);

}  // namespace systole
