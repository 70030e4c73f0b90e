#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace systole {

/// The number that all of a text spells, if T holds it. An integer may be given a base.
template <class T, class... Base>
std::optional<T> parsed_number(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

}  // namespace systole
