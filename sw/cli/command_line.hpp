#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace systole::cli {

struct Flag {
  std::string name;        ///< Without its dashes.
  std::string value_name;  ///< Empty for a switch.
  std::string about;
  bool repeats = false;
  char letter = 0;  ///< Its short form, if it has one.
};

/// The words of one command, checked against its flags. Every command also has --help.
class CommandLine {
 public:
  /// Throws InputError for an unknown flag, naming the nearest, or for one that is repeated or lacks its value.
  CommandLine(std::span<const std::string> words, std::span<const Flag> flags);

  const std::vector<std::string>& operands() const { return operands_; }

  /// Throws InputError if there are more operands than `count`.
  void allow_operands(std::size_t count) const;

  bool has(std::string_view flag) const { return values_.contains(flag); }
  std::optional<std::string> value(std::string_view flag) const;
  std::vector<std::string> values(std::string_view flag) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

/// One line for each flag.
std::string help_for(std::span<const Flag> flags);

}  // namespace systole::cli
