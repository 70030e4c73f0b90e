#include <fmt/core.h>

#include <sstream>
#include <systole/common/errors.hpp>
#include <systole/config/ini_file.hpp>
#include <systole/config/text_file.hpp>

namespace systole {
namespace {

std::string_view bare_ini_value(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('"') || text.starts_with('\'')) {
    if (const std::size_t close = text.find(text[0], 1); close != std::string_view::npos) {
      return text.substr(1, close - 1);
    }
  }
  return trimmed(text.substr(0, text.find_first_of("#;")));
}

}  // namespace

std::vector<IniEntry> read_ini_file(const std::filesystem::path& path) {
  std::istringstream lines(read_text_file(path, 1_MiB));
  std::vector<IniEntry> entries;
  std::size_t number = 0;
  for (std::string text; std::getline(lines, text);) {
    const std::string origin = fmt::format("{}:{}", path.string(), ++number);
    const std::string line = one_line(text);
    const std::string_view before_comment = bare_ini_value(line);
    if (before_comment.empty() || (before_comment.starts_with('[') && before_comment.ends_with(']'))) {
      continue;
    }
    const std::size_t mark = before_comment.find_first_of(":=");
    require(mark != std::string_view::npos && mark > 0, origin,
            fmt::format("{} is neither KEY: VALUE nor a [section]", in_quotes(line)));
    entries.push_back({one_line(line.substr(0, mark)), std::string(bare_ini_value(line.substr(mark + 1))), origin});
  }
  return entries;
}

}  // namespace systole
