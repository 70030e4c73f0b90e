#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <systole/dram/dram_request.hpp>

namespace systole {

/// Reads lines of `0xADDRESS READ|WRITE CYCLE` from a file or a pipe, a block at a time, so that a long trace needs no
/// more memory than a short one. Errors are InputErrors that name the file and the line.
class TraceReader {
 public:
  /// Addresses must be below `capacity`.
  TraceReader(const std::filesystem::path& path, Bytes capacity);

  /// Nothing after the last. A trace with no request at all is an error.
  std::optional<DramRequest> next();

 private:
  /// The quick way, for a line that is written exactly as programs write them.
  std::optional<DramRequest> take_plain_line();

  bool refill();
  std::optional<std::string_view> next_line();
  DramRequest parse(std::string_view line) const;
  [[noreturn]] void refuse(std::string_view line, std::string_view problem) const;

  std::string name_;
  Bytes capacity_;
  std::ifstream file_;
  std::string text_;
  std::size_t position_ = 0;
  std::uint64_t line_number_ = 0;
  bool started_ = false;
  bool wide_ = false;  ///< UTF-16, as Windows PowerShell writes.
  bool after_carriage_return_ = false;
  bool any_request_ = false;
};

}  // namespace systole
