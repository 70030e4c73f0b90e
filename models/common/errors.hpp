#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace systole {

/// Something a user supplied cannot be used: a file, a flag, a setting, a config struct. The message says where, what,
/// and what would work. A simulated program's own mistakes are faults, not exceptions.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `action`, and puts `place` in front of any InputError from it.
template <class Action>
auto in_context(std::string_view place, Action&& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(std::string(place).append(": ").append(error.what()));
  }
}

/// Refuses a config struct that breaks a rule.
inline void require(bool holds, std::string_view who, std::string_view rule) {
  if (!holds) {
    throw InputError(std::string(who).append(": ").append(rule));
  }
}

}  // namespace systole
