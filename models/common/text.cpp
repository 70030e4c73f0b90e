#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <systole/common/text.hpp>
#include <vector>

namespace systole {
namespace {

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

/// Insertions, deletions, changes and swaps of neighbours, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        table[i][j] = i + j;
        continue;
      }
      const std::size_t change = same_letter(a[i - 1], b[j - 1]) ? 0 : 1;
      table[i][j] = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1])) {
        table[i][j] = std::min(table[i][j], table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

std::string did_you_mean(std::string_view word, std::span<const std::string> candidates) {
  constexpr std::size_t kLongestWord = 100;
  word = word.substr(0, kLongestWord);
  const std::string* nearest = nullptr;
  std::size_t best = 2 * (word.size() / 3 + 2);
  for (const std::string& candidate : candidates) {
    // In half edits, so that a candidate which holds the whole word wins a tie.
    std::size_t distance = 2 * edit_distance(word, candidate);
    if (distance > 0 && word.size() > 1 && candidate.find(word) != std::string::npos) {
      distance = std::min(distance, 2 * (1 + word.size() / 3)) - 1;
    }
    if (distance < best && distance < 2 * candidate.size()) {
      best = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : "; did you mean \"" + *nearest + "\"?";
}

std::string approximate_size(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) {
    bytes /= 1024;
  }
  return fmt::format("{:.4g} {}", bytes, kUnits[unit]);
}

std::string list_of(std::span<const std::string> words, std::string_view last_separator) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) {
      text += i + 1 == words.size() ? last_separator : ", ";
    }
    text += words[i];
  }
  return text;
}

}  // namespace systole
