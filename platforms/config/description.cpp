#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <stdexcept>
#include <systole/config/description.hpp>
#include <systole/config/text_file.hpp>
#include <type_traits>

namespace systole {
namespace {

/// Quoted unless every YAML reader would take it for this same text.
std::string yaml_text(std::string_view text) {
  constexpr auto kTyped =
      std::to_array<std::string_view>({"null", "true", "false", "yes", "no", "on", "off", "y", "n"});
  const std::string lower = lower_case(text);
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_safe = [&](char c) {
    return is_letter(c) || std::string_view{"0123456789 -_.,()/+'"}.find(c) != std::string_view::npos;
  };
  if (!lower.empty() && is_letter(lower[0]) && std::ranges::all_of(lower, is_safe) &&
      std::ranges::find(kTyped, lower) == kTyped.end()) {
    return std::string{text};
  }
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      quoted += '\\';
    }
    quoted += c;
  }
  return quoted + '"';
}

using Entries = std::vector<const Description::Entry*>;

/// Writes entries whose keys share their first `prefix` characters. A group stands where its first member does.
void write_group(std::string& yaml, Entries entries, std::size_t prefix, const std::string& indent) {
  while (!entries.empty()) {
    const Description::Entry& first = *entries.front();
    const std::size_t dot = first.key.find('.', prefix);
    if (dot == std::string::npos) {
      const auto* words = std::get_if<std::string>(&first.value);
      const std::string line = fmt::format("{}{}: {}", indent, first.key.substr(prefix),
                                           words != nullptr ? yaml_text(*words) : to_text(first.value));
      yaml += fmt::format("{:<30}  # {}{}{}\n", line, name_of(first.mark), first.note.empty() ? "" : ": ",
                          one_line(first.note));
      entries.erase(entries.begin());
      continue;
    }
    const std::string group = first.key.substr(0, dot + 1);
    const auto in_group = [&](const Description::Entry* entry) { return entry->key.starts_with(group); };
    Entries members;
    std::ranges::copy_if(entries, std::back_inserter(members), in_group);
    std::erase_if(entries, in_group);
    yaml += fmt::format("{}{}:\n", indent, first.key.substr(prefix, dot - prefix));
    write_group(yaml, std::move(members), dot + 1, indent + "  ");
  }
}

}  // namespace

std::string_view name_of(Mark mark) {
  constexpr auto kNames = std::to_array<std::string_view>({"published", "derived", "fitted", "assumed", "user"});
  return kNames.at(static_cast<std::size_t>(mark));
}

Description::Scalar Description::Entry::scalar() const {
  return std::visit(
      [this]<class T>(const T& held) -> Scalar {
        if constexpr (std::is_arithmetic_v<T>) {
          return held;
        } else {
          return to_text(value);
        }
      },
      value);
}

bool Description::has(std::string_view key) const {
  return std::ranges::find(entries, key, &Entry::key) != entries.end();
}

const Description::Entry& Description::entry(std::string_view key) const {
  const auto found = std::ranges::find(entries, key, &Entry::key);
  if (found == entries.end()) {
    throw std::out_of_range{fmt::format("kind {} has no setting {}", kind, key)};
  }
  return *found;
}

std::string to_yaml(const Description& description) {
  std::string yaml = fmt::format("format: {}\nname: {}\n", Description::kFormat, yaml_text(one_line(description.name)));
  if (!description.about.empty()) {
    yaml += fmt::format("about: {}\n", yaml_text(one_line(description.about)));
  }
  yaml += fmt::format("kind: {}\n", description.kind);
  Entries entries;
  for (const Description::Entry& entry : description.entries) {
    entries.push_back(&entry);
  }
  write_group(yaml, std::move(entries), 0, "");
  return yaml;
}

}  // namespace systole
