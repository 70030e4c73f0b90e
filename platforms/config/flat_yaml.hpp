#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace systole {

/// One leaf of a YAML map.
struct YamlLeaf {
  enum class Form : std::uint8_t { kScalar, kEmpty, kList };

  std::string key;  ///< The keys that lead to it, joined by dots.
  Form form = Form::kScalar;
  std::string text;
  std::string comment;         ///< What follows the '#' after the value.
  std::string origin;          ///< Like "chip.yaml:7".
  std::string outer_origin{};  ///< Of the outermost of its keys.

  /// Of a list. An item that is not a map is one leaf with no key.
  std::vector<std::vector<YamlLeaf>> items{};
};

/// The leaves of a file that holds one map, in order and with aliases expanded. No two have the same key.
std::vector<YamlLeaf> read_flat_yaml(const std::filesystem::path& path);

}  // namespace systole
