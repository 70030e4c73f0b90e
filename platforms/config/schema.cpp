#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/schema.hpp>
#include <systole/config/text_file.hpp>

namespace systole {
namespace {

struct Printer {
  template <class Tag>
  std::string operator()(Quantity<Tag> value) const {
    return to_text(value);
  }
  std::string operator()(const auto& value) const { return fmt::format("{}", value); }
};

/// Reads `text` as the type of the value that it is called with.
struct Parser {
  const Setting& setting;
  std::string_view text;

  template <class Tag>
  SettingValue operator()(Quantity<Tag>) const {
    return parse_quantity<Quantity<Tag>>(text);
  }
  SettingValue operator()(std::uint64_t) const { return parse_count(text); }

  /// A key like energy.lane_pj ends in its unit, which the value may repeat.
  SettingValue operator()(double) const {
    for (const std::string_view unit : {"pJ", "W", "um2", "mm2"}) {
      const std::string suffix = lower_case(unit);
      if (!setting.key.ends_with("_" + suffix) || setting.key.find("_per_") != std::string::npos) {
        continue;
      }
      const std::string line = one_line(text);
      const std::string number = line.substr(0, line.size() - (lower_case(line).ends_with(suffix) ? unit.size() : 0));
      if (number.empty() || number.find_first_not_of("0123456789.eE+-_, ") != std::string::npos) {
        throw InputError{fmt::format("{} is not a number of {}; write it like 1.5", in_quotes(text), unit)};
      }
      return parse_ratio(number);
    }
    return parse_ratio(text);
  }

  SettingValue operator()(bool) const {
    const std::string word = lower_case(one_line(text));
    if (word == "true" || word == "yes" || word == "on" || word == "1") {
      return true;
    }
    if (word == "false" || word == "no" || word == "off" || word == "0") {
      return false;
    }
    throw InputError{in_quotes(text) + " is not true or false"};
  }

  SettingValue operator()(const std::string&) const {
    std::string word = lower_case(one_line(text));
    if (!setting.choices.empty() && std::ranges::find(setting.choices, word) == setting.choices.end()) {
      throw InputError{fmt::format("{} is not one of {}", in_quotes(text), setting.allowed())};
    }
    return word;
  }
};

}  // namespace

std::string to_text(const SettingValue& value) { return std::visit(Printer{}, value); }

Setting Setting::count(std::string_view key, std::uint64_t least, std::uint64_t most, std::string_view about) {
  return {std::string{key}, least, most, {}, std::string{about}, {}};
}

Setting Setting::ratio(std::string_view key, double least, double most, std::string_view about) {
  return {std::string{key}, least, most, {}, std::string{about}, {}};
}

Setting Setting::choice(std::string_view key, std::vector<std::string> words, std::string_view about) {
  return {std::string{key}, std::string{}, std::string{}, std::move(words), std::string{about}, {}};
}

Setting Setting::boolean(std::string_view key, std::string_view about) {
  return {std::string{key}, false, true, {}, std::string{about}, {}};
}

Setting Setting::text(std::string_view key, std::string_view about) { return choice(key, {}, about); }

Setting Setting::or_default(std::string_view text) const {
  Setting setting = *this;
  setting.default_text = text;
  return setting;
}

std::string Setting::allowed() const {
  if (!choices.empty()) {
    return list_of(choices);
  }
  if (std::holds_alternative<std::string>(least)) {
    return "text";
  }
  return std::holds_alternative<bool>(least) ? "true or false" : to_text(least) + " to " + to_text(most);
}

SettingValue Setting::parse(std::string_view text) const {
  SettingValue value = std::visit(Parser{*this, text}, least);
  if (!std::holds_alternative<std::string>(value) && (value < least || value > most)) {
    throw InputError{fmt::format("{} is out of range; give {}", in_quotes(text), allowed())};
  }
  return value;
}

}  // namespace systole
