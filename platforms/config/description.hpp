#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <systole/config/schema.hpp>
#include <variant>
#include <vector>

namespace systole {

/// Where a value comes from, and so how far it can be trusted.
enum class Mark : std::uint8_t { kPublished, kDerived, kFitted, kAssumed, kUser };

/// Like "published".
std::string_view name_of(Mark mark);

/// A platform with every setting of its kind resolved and in range.
struct Description {
  static constexpr std::uint64_t kFormat = 1;  ///< The newest file format that can be read, and the one written.
  using Scalar = std::variant<std::uint64_t, double, bool, std::string>;

  struct Entry {
    std::string key;
    SettingValue value;
    Mark mark = Mark::kUser;
    std::string note;
    std::string origin;  ///< Like "chip.yaml:7" or "--set mxu.rows=4".

    /// For reports. Quantities are text with their unit.
    Scalar scalar() const;
  };

  std::string name;
  std::string about;
  std::string kind;
  std::vector<Entry> entries;           ///< In the schema's order.
  std::vector<std::string> warnings{};  ///< About what another tool's file sets, and is not modelled.

  bool has(std::string_view key) const;

  /// Asking for a key or a type that the schema lacks is the caller's bug, not an InputError.
  const Entry& entry(std::string_view key) const;
  template <class Q>
  Q get(std::string_view key) const {
    return std::get<Q>(entry(key).value);
  }
  std::uint64_t count(std::string_view key) const { return get<std::uint64_t>(key); }
  double ratio(std::string_view key) const { return get<double>(key); }
  bool boolean(std::string_view key) const { return get<bool>(key); }
  std::string choice(std::string_view key) const { return get<std::string>(key); }
};

/// Reads a preset, a SCALE-Sim .cfg, or a file with its chain of bases, then applies `overrides`, each KEY=VALUE, in
/// order.
Description load_description(std::string_view name_or_path, std::span<const std::string> overrides,
                             std::span<const Schema> schemas, const std::filesystem::path& preset_directory);

/// Sorted.
std::vector<std::string> preset_names(const std::filesystem::path& directory);

/// A file that needs no base and loads as the same name, values, marks and notes.
std::string to_yaml(const Description& description);

}  // namespace systole
