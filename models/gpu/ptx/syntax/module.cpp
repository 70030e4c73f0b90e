#include <systole/ptx/syntax/module.hpp>

namespace systole::ptx::syntax {
namespace {

Meaning find_in_ranges(std::string_view name, const Function& function, const Scope& scope, std::size_t position) {
  constexpr std::size_t kMostDigits = 9;
  std::uint32_t number = 0;
  std::uint32_t weight = 1;
  for (std::size_t digits = 1; digits < name.size() && digits <= kMostDigits; ++digits, weight *= 10) {
    const char digit = name[name.size() - digits];
    if (digit < '0' || digit > '9') {
      break;
    }
    number += weight * static_cast<std::uint32_t>(digit - '0');
    const auto found = scope.ranges.find(name.substr(0, name.size() - digits));
    if (found != scope.ranges.end() && found->second.position <= position) {
      const Variable& variable = function.variables[found->second.index];
      if (number < *variable.range) {
        return {.variable = &variable, .number = number};
      }
    }
  }
  return {};
}

}  // namespace

std::string Statement::mnemonic() const {
  std::string joined;
  for (const std::string_view word : words) {
    joined.append(joined.empty() ? "" : ".").append(word);
  }
  return joined;
}

Meaning Module::find(std::string_view name) const {
  if (const auto found = variable_indices.find(name); found != variable_indices.end()) {
    return {.variable = &variables[found->second]};
  }
  if (const auto found = function_indices.find(name); found != function_indices.end()) {
    return {.function = &functions[found->second]};
  }
  return {};
}

Meaning Module::find(std::string_view name, const Function& function, const Statement& statement) const {
  const auto position = static_cast<std::size_t>(&statement - function.statements.data());
  for (std::optional<std::uint32_t> index = statement.scope; index; index = function.scopes[*index].parent) {
    const Scope& scope = function.scopes[*index];
    if (const auto found = scope.names.find(name); found != scope.names.end() && found->second.position <= position) {
      const Scope::Entry& entry = found->second;
      return entry.is_label ? Meaning{.label = &function.labels[entry.index]}
                            : Meaning{.variable = &function.variables[entry.index]};
    }
    if (const Meaning meaning = find_in_ranges(name, function, scope, position); meaning.variable != nullptr) {
      return meaning;
    }
  }
  return find(name);
}

}  // namespace systole::ptx::syntax
