#pragma once

#include <string>
#include <systole/config/description.hpp>
#include <systole/config/schema.hpp>
#include <type_traits>
#include <vector>

namespace systole {

/// A row of a table of settings that are plain members of a config, whose own defaults are the settings'.
template <class Config, class T>
struct MemberSetting {
  std::string_view key;
  T Config::* member;
  T least;
  T most;
  std::string_view about;
};

template <class Config, class T, std::size_t N>
void declare_members(const MemberSetting<Config, T> (&table)[N], std::vector<Setting>& settings) {
  for (const auto& row : table) {
    const T fallback = Config{}.*row.member;
    if constexpr (std::is_integral_v<T>) {
      settings.push_back(Setting::count(row.key, row.least, row.most, row.about).or_default(std::to_string(fallback)));
    } else {
      settings.push_back(
          Setting::quantity(row.key, row.least, row.most, row.about).or_default(to_text(SettingValue{fallback})));
    }
  }
}

template <class Config, class T, std::size_t N>
void read_members(const MemberSetting<Config, T> (&table)[N], const Description& description, Config& config) {
  for (const auto& row : table) {
    if constexpr (std::is_integral_v<T>) {
      config.*row.member = static_cast<T>(description.count(row.key));
    } else {
      config.*row.member = description.get<T>(row.key);
    }
  }
}

}  // namespace systole
