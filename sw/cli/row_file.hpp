#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace systole::cli {

/// A file that grows by whole rows, each of which is there to stay once it is added. One process has it at a time.
/// Errors are InputErrors that name the path and the cause.
class RowFile {
 public:
  struct Place {
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  /// Makes the file if there is none.
  explicit RowFile(std::filesystem::path path);
  RowFile(const RowFile&) = delete;
  RowFile& operator=(const RowFile&) = delete;
  ~RowFile();

  /// If it cannot be written whole, none of it stays.
  Place append(std::string_view row);
  std::string read(Place place) const;

 private:
  void require_untouched() const;

  std::filesystem::path path_;
  int descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace systole::cli
