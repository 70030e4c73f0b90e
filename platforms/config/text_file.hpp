#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <systole/common/units.hpp>

namespace systole {

/// Reads a file or a pipe as editors and spreadsheets save text (UTF-8, UTF-16, UTF-32 or Windows-1252; any line
/// ending). Gives UTF-8 with no byte-order mark, in which every line ends in '\n' and no-break spaces are spaces.
/// Throws InputError for a missing, unreadable, empty or binary file, a directory, or a file over `limit`.
std::string read_text_file(const std::filesystem::path& path, Bytes limit);

/// No-break and thin spaces, which come with pasted text, become spaces; zero-width ones go.
std::string with_plain_spaces(std::string_view text);

/// Trimmed, valid UTF-8 with plain spaces in place of control characters.
std::string one_line(std::string_view text);

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);

/// A user's text for a message: in quotes, on one line, and cut short if it is long.
std::string in_quotes(std::string_view text);

}  // namespace systole
