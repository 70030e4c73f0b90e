#pragma once

#include <stdexcept>

namespace systole {

/// Something a user supplied cannot be used: a file, a flag, a setting, a config struct. The message says where, what,
/// and what would work. A simulated program's own mistakes are faults, not exceptions.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace systole
