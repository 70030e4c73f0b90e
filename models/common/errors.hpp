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

/// Refuses a config struct that breaks a rule.
inline void require(bool holds, std::string_view who, std::string_view rule) {
  if (!holds) {
    throw InputError(std::string(who).append(": ").append(rule));
  }
}

}  // namespace systole
