#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <systole/common/errors.hpp>
#include <systole/common/units.hpp>
#include <systole/config/text_file.hpp>
#include <systole/pod/slice_text.hpp>

namespace systole {
namespace {

constexpr std::uint64_t kHugeCount = 1ULL << 62U;

/// Nothing unless it is all digits. One too large for 64 bits is merely huge.
std::optional<std::uint64_t> whole_number(std::string_view text) {
  text = trimmed(text);
  std::uint64_t value = kHugeCount;
  const char* const stop = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
  return !text.empty() && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::vector<std::uint32_t> listed_placement(std::string_view text, unsigned chips) {
  std::vector<std::uint32_t> placement;
  std::vector<bool> taken(chips);
  for (const std::string_view item : items_of(text)) {
    const auto chip = whole_number(item);
    require(chip.has_value(), in_quotes(item), "give identity, reversed, random, or each rank's chip, like 0,2,1,3");
    require(*chip < chips, in_quotes(item), fmt::format("the slice has chips 0 to {}", chips - 1));
    require(!taken[*chip], in_quotes(item), "that chip is named twice; each takes one rank");
    taken[*chip] = true;
    placement.push_back(static_cast<std::uint32_t>(*chip));
  }
  require(placement.size() == chips, in_quotes(text),
          fmt::format("that places {} ranks, but the slice has {}", placement.size(), chips));
  return placement;
}

}  // namespace

std::vector<std::uint64_t> parse_sizes(std::string_view text) {
  std::string plain = lower_case(one_line(text));
  constexpr std::string_view kTimes = "\u00d7";
  for (std::size_t at = plain.find(kTimes); at != std::string::npos; at = plain.find(kTimes)) {
    plain.replace(at, kTimes.size(), "x");
  }
  std::vector<std::uint64_t> sizes;
  for (std::size_t start = 0; start <= plain.size();) {
    const std::size_t end = std::min(plain.find('x', start), plain.size());
    const auto size = whole_number(std::string_view(plain).substr(start, end - start));
    if (size.value_or(0) == 0) {
      throw InputError(in_quotes(text) + " is no shape; give sizes of 1 or more, like 8, 2x4 or 4x4x8");
    }
    sizes.push_back(*size);
    start = end + 1;
  }
  return sizes;
}

std::uint64_t product_of(std::span<const std::uint64_t> sizes) {
  std::uint64_t product = 1;
  for (const std::uint64_t size : sizes) {
    product = static_cast<std::uint64_t>(std::min<Uint128>(Uint128{product} * size, kHugeCount));
  }
  return product;
}

std::vector<std::string_view> items_of(std::string_view text) {
  constexpr std::string_view kBetween = ", ";
  std::vector<std::string_view> items;
  for (std::size_t start = text.find_first_not_of(kBetween); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kBetween, start);
    items.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kBetween, end);
  }
  return items;
}

unsigned parse_chip_number(std::string_view text) {
  const auto number = whole_number(text);
  if (number.value_or(kMostChips) >= kMostChips) {
    throw InputError(fmt::format("{} is not a number from 0 to {}", in_quotes(text), kMostChips - 1));
  }
  return static_cast<unsigned>(*number);
}

std::vector<std::uint32_t> parse_placement(std::string_view text, unsigned chips, std::uint64_t seed) {
  const std::string word = lower_case(one_line(text));
  std::vector<std::uint32_t> placement(chips);
  std::iota(placement.begin(), placement.end(), 0);
  if (word == "reversed") {
    std::ranges::reverse(placement);
  } else if (word == "random") {
    // std::shuffle differs between libraries.
    std::mt19937_64 random(seed);
    for (unsigned left = chips; left > 1; --left) {
      std::swap(placement[left - 1], placement[random() % left]);
    }
  } else if (word != "identity") {
    placement = listed_placement(word, chips);
  }
  return std::ranges::is_sorted(placement) ? std::vector<std::uint32_t>{} : placement;
}

}  // namespace systole
