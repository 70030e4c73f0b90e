#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "signals.hpp"

namespace systole::cli {

using Words = std::vector<std::string>;

/// What to tell an author whose compiler or linker said both of these.
struct Hint {
  std::string_view error;
  std::string_view detail;
  std::string_view advice;
};

/// The flags in a data folder's compile_flags.txt. Throws InputError if Systole was built without kernels.
Words flags_in(const std::filesystem::path& folder);

/// Runs the clang that SYSTOLE_CLANG names, or one on PATH, with a temporary folder for what it writes.
class ClangDriver {
 public:
  ClangDriver();
  ClangDriver(const ClangDriver&) = delete;
  ClangDriver& operator=(const ClangDriver&) = delete;
  ~ClangDriver();

  struct Result {
    bool succeeded = false;
    std::string messages;
    std::string product{};  ///< The bytes of the file that it made.
  };

  /// Throws InputError if there is no clang.
  Result compile(Words words) const;

 private:
  HeldSignals until_scratch_is_removed_;
  std::filesystem::path scratch_;
};

/// Prints the first piece of advice that applies.
void print_hint(std::span<const Hint> hints, const std::string& messages);

}  // namespace systole::cli
