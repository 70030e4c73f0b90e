#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <systole/common/errors.hpp>

namespace systole::ptx::load {

/// What is wrong with one statement. The message has no file or line in it yet.
class Refusal : public InputError {
 public:
  using InputError::InputError;
};

/// Gathers a kernel's refusals, so that one message tells the user of them all.
class Refusals {
 public:
  explicit Refusals(std::string_view file) : file_(file) {}

  /// Throws at once if there are too many to go on.
  void add(std::uint32_t line, std::string_view what);

  bool empty() const { return count_ == 0; }

  /// Throws InputError with the first ten, a line each.
  void throw_if_any() const;

 private:
  std::string_view file_;
  std::map<std::string, std::set<std::uint32_t>> lines_;
  std::size_t count_ = 0;
};

}  // namespace systole::ptx::load
