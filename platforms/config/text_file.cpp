#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>

namespace systole {
namespace {

using namespace std::string_view_literals;

constexpr char32_t kReplacement = 0xFFFD;

constexpr bool is_scalar_value(char32_t code) { return code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF); }
constexpr bool is_control(char32_t code) { return code < 0x20 || (code >= 0x7F && code < 0xA0); }
char32_t byte_at(std::string_view text, std::size_t at) { return static_cast<unsigned char>(text[at]); }

/// Takes one character of UTF-8. A byte that starts none is taken as Windows-1252.
char32_t take_character(std::string_view& text) {
  const char32_t lead = byte_at(text, 0);
  if (lead >= 0xC2 && lead <= 0xF4) {
    const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
    constexpr std::array<char32_t, 5> kLeastOfLength{0, 0, 0x80, 0x800, 0x10000};
    char32_t code = lead & (0x7FU >> length);
    std::size_t taken = 1;
    for (; taken < std::min(length, text.size()) && (byte_at(text, taken) & 0xC0U) == 0x80; ++taken) {
      code = code << 6U | (byte_at(text, taken) & 0x3FU);
    }
    if (taken == length && code >= kLeastOfLength[length] && is_scalar_value(code)) {
      text.remove_prefix(length);
      return code;
    }
  }
  text.remove_prefix(1);
  constexpr std::u32string_view kFrom0x80 = U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  return lead >= 0x80 && lead < 0xA0 ? kFrom0x80[lead - 0x80] : lead;
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  unsigned more = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  text += static_cast<char>(0xFF80U >> more | code >> (6 * more));
  while (more-- > 0) {
    text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3FU));
  }
}

void append_plain(std::string& text, char32_t code) {
  if (code == 0xA0 || (code >= 0x2000 && code <= 0x200A) || code == 0x202F || code == 0x3000) {
    text += ' ';
  } else if (code != 0x200B && code != 0x2060 && code != 0xFEFF) {
    append_utf8(text, code);
  }
}

/// UTF-16 or UTF-32.
std::string from_wide(std::string_view bytes, std::size_t width, bool big_endian) {
  const auto unit = [&](std::size_t at) {
    char32_t code = 0;
    for (std::size_t i = 0; i < width; ++i) {
      code = code << 8U | byte_at(bytes, at + (big_endian ? i : width - 1 - i));
    }
    return code;
  };
  std::string text;
  std::size_t at = 0;
  for (; at + width <= bytes.size(); at += width) {
    char32_t code = unit(at);
    if (code >> 10U == 0xD800 >> 10U && at + 2 * width <= bytes.size() && unit(at + width) >> 10U == 0xDC00 >> 10U) {
      at += width;
      code = 0x10000 + ((code & 0x3FFU) << 10U | (unit(at) & 0x3FFU));
    }
    append_utf8(text, is_scalar_value(code) ? code : kReplacement);
  }
  if (at != bytes.size()) {
    append_utf8(text, kReplacement);
  }
  return text;
}

std::string decoded(std::string bytes) {
  const std::string_view view = bytes;
  if (view.starts_with("\xFF\xFE\0\0"sv) || view.starts_with("\0\0\xFE\xFF"sv)) {
    return from_wide(view, 4, view[0] == 0);
  }
  if (view.starts_with("\xFF\xFE") || view.starts_with("\xFE\xFF")) {
    return from_wide(view, 2, view[0] == '\xFE');
  }
  // Without a byte-order mark, UTF-16 shows by the zero in each of its first ASCII characters.
  if (view.size() >= 4 && (view[0] == 0) != (view[1] == 0) && (view[0] == 0) == (view[2] == 0)) {
    return from_wide(view, 2, view[0] == 0);
  }
  return bytes;
}

std::string read_bytes(const std::filesystem::path& path, Bytes limit) {
  const auto unreadable = [&] {
    const std::string cause = std::generic_category().message(errno);
    return InputError{fmt::format("{}: cannot read: {}", path.string(), cause)};
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(path.c_str(), "rb"), close};
  if (!file) {
    throw unreadable();
  }
  const auto check_size = [&](std::uintmax_t size) {
    if (size > limit.count()) {
      throw InputError{fmt::format("{}: too large; the limit is {} bytes of text", path.string(), limit.count())};
    }
  };
  std::string bytes;
  std::error_code not_regular;
  if (const std::uintmax_t size = std::filesystem::file_size(path, not_regular); !not_regular) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 16384> block{};
  while (std::feof(file.get()) == 0) {
    const std::size_t got = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) {
      throw unreadable();
    }
    check_size(bytes.size() + got);
    bytes.append(block.data(), got);
  }
  return bytes;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path, Bytes limit) {
  const std::string raw = with_plain_spaces(decoded(read_bytes(path, limit)));
  std::string text;
  text.reserve(raw.size() + 1);
  for (std::size_t i = 0; i < raw.size(); ++i) {
    const char c = raw[i];
    const bool dos_end_of_file = c == '\x1A' && i + 1 == raw.size();
    if (dos_end_of_file || (c == '\r' && raw[i + 1] == '\n')) {
      continue;
    }
    if (c == '\r' || c == '\n') {
      text += '\n';
    } else if (byte_at(raw, i) >= 0x20 || c == '\t') {
      text += c;
    } else {
      throw InputError{fmt::format("{}:{}: not a text file (it holds the byte {:#04x}); save it as UTF-8",
                                   path.string(), std::ranges::count(text, '\n') + 1, static_cast<int>(c))};
    }
  }
  if (trimmed(text).empty()) {
    throw InputError{path.string() + ": the file is empty"};
  }
  if (!text.ends_with('\n')) {
    text += '\n';
  }
  return text;
}

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    append_plain(plain, take_character(text));
  }
  return plain;
}

std::string one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const char32_t code = take_character(text);
    append_plain(line, is_control(code) || code == 0x2028 || code == 0x2029 ? U' ' : code);
  }
  return std::string{trimmed(line)};
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') {
      c = static_cast<char>(c - 'A' + 'a');
    }
  }
  return lower;
}

std::string in_quotes(std::string_view text) {
  constexpr int kLongest = 80;
  std::string_view rest = text;
  for (int i = 0; i < kLongest && !rest.empty(); ++i) {
    take_character(rest);
  }
  text.remove_suffix(rest.size());
  return '"' + one_line(text) + (rest.empty() ? "\"" : "...\"");
}

}  // namespace systole
