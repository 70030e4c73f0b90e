#include "command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>

namespace systole::cli {
namespace {

namespace po = boost::program_options;

[[noreturn]] void refuse_unknown(const std::string& word, std::span<const Flag> flags) {
  std::vector<std::string> names{"--help"};
  for (const Flag& flag : flags) {
    names.push_back("--" + flag.name);
  }
  const std::string name = word.substr(0, word.find('='));
  const std::string hint = did_you_mean(name.starts_with("--") ? name : "-" + name, names);
  throw InputError(fmt::format("unknown option {}{}", in_quotes(name), hint.empty() ? "; --help lists them" : hint));
}

std::vector<po::option> parse(std::span<const std::string> words, std::span<const Flag> flags) {
  po::options_description described;
  described.add_options()("help,h", "");
  for (const Flag& flag : flags) {
    const std::string names = flag.letter == 0 ? flag.name : flag.name + ',' + flag.letter;
    if (flag.value_name.empty()) {
      described.add_options()(names.c_str(), "");
    } else {
      described.add_options()(names.c_str(), po::value<std::string>(), "");
    }
  }
  try {
    // No abbreviations: a flag added later would change what they mean.
    return po::command_line_parser({words.begin(), words.end()})
        .options(described)
        .style(po::command_line_style::unix_style ^ po::command_line_style::allow_guessing)
        .allow_unregistered()
        .run()
        .options;
  } catch (const po::error& error) {
    throw InputError(error.what());
  }
}

}  // namespace

CommandLine::CommandLine(std::span<const std::string> words, std::span<const Flag> flags) {
  for (const po::option& option : parse(words, flags)) {
    if (option.unregistered) {
      refuse_unknown(option.original_tokens.front(), flags);
    }
    const std::string value = option.value.empty() ? "" : option.value.front();
    if (option.position_key >= 0) {
      operands_.push_back(value);
      continue;
    }
    const auto flag = std::ranges::find(flags, option.string_key, &Flag::name);
    std::vector<std::string>& values = values_[option.string_key];
    if (flag != flags.end() && !flag->value_name.empty()) {
      if (value.empty() || value.starts_with("--")) {
        throw InputError(fmt::format("--{} needs a value: --{} {}", flag->name, flag->name, flag->value_name));
      }
      if (!flag->repeats && !values.empty() && values.front() != value) {
        throw InputError(fmt::format("--{} is given twice, as {} and {}; keep one", flag->name,
                                     in_quotes(values.front()), in_quotes(value)));
      }
    }
    values.push_back(value);
  }
}

void CommandLine::allow_operands(std::size_t count) const {
  if (operands_.size() > count) {
    throw InputError(
        fmt::format("unexpected word {}; a value with a space in it needs quotes", in_quotes(operands_[count])));
  }
}

std::optional<std::string> CommandLine::value(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::nullopt : std::optional(found->second.front());
}

std::vector<std::string> CommandLine::values(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

std::string help_for(std::span<const Flag> flags) {
  std::string text;
  for (const Flag& flag : flags) {
    const std::string letter = flag.letter == 0 ? "" : fmt::format("-{}, ", flag.letter);
    text += fmt::format("  {:<28}{}{}\n", fmt::format("{}--{} {}", letter, flag.name, flag.value_name), flag.about,
                        flag.repeats ? " (repeatable)" : "");
  }
  return text;
}

}  // namespace systole::cli
