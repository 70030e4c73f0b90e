#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <systole/common/units.hpp>
#include <variant>
#include <vector>

namespace systole {

/// A quantity, a count, a ratio, a switch, or the word of a choice.
using SettingValue =
    std::variant<Frequency, Bytes, Bandwidth, Picoseconds, Cycles, std::uint64_t, double, bool, std::string>;

/// The value as a description spells it.
std::string to_text(const SettingValue& value);

/// One thing that a description may say. Declare them in a table:
///
///     Setting::quantity("clock", 1_MHz, 10_GHz, "The core's clock"),
///     Setting::count("mxu.rows", 1, 4096, "Rows of PEs"),
///     Setting::choice("mxu.fidelity", {"tile", "pe"}, "How the array is simulated").or_default("tile"),
struct Setting {
  std::string key;     ///< Dotted. No key is a group of another.
  SettingValue least;  ///< Also gives the type.
  SettingValue most;
  std::vector<std::string> choices;  ///< In lower case.
  std::string about;
  std::optional<std::string> default_text;  ///< Lets files that were stored before the setting existed still open.

  template <class Tag>
  static Setting quantity(std::string_view key, Quantity<Tag> least, Quantity<Tag> most, std::string_view about) {
    return {std::string{key}, least, most, {}, std::string{about}, {}};
  }
  static Setting count(std::string_view key, std::uint64_t least, std::uint64_t most, std::string_view about);
  static Setting ratio(std::string_view key, double least, double most, std::string_view about);
  static Setting choice(std::string_view key, std::vector<std::string> words, std::string_view about);
  static Setting boolean(std::string_view key, std::string_view about);

  /// Any one line, which whoever reads the description must check.
  static Setting text(std::string_view key, std::string_view about);
  Setting or_default(std::string_view text) const;

  /// Like "1MHz to 10GHz" or "ws, os or is".
  std::string allowed() const;

  /// Checks the type and the range. The InputError names neither the key nor the place.
  SettingValue parse(std::string_view text) const;
};

/// The settings of one kind of platform, in the order in which they are shown.
struct Schema {
  std::string kind;
  std::vector<Setting> settings;
};

}  // namespace systole
