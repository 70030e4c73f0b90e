#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "row_file.hpp"
#include "sweep_rows.hpp"

namespace systole::cli {

/// A sweep's CSV. Rows are added as their points end, and put in order at the finish. They stay on disk, not in memory.
class SweepTable {
 public:
  /// Takes over the finished rows of a file that is there. Throws InputError, and leaves it alone, if it is not this
  /// sweep's.
  SweepTable(std::filesystem::path path, const SweepRows& rows);
  SweepTable(const SweepTable&) = delete;
  SweepTable& operator=(const SweepTable&) = delete;

  /// Removes a file that it made and has added nothing to.
  ~SweepTable();

  const std::filesystem::path& path() const { return path_; }
  bool has(std::size_t point) const { return places_.at(point).size > 0; }
  std::size_t finished() const { return finished_; }

  /// A point's first row stands.
  void add(std::size_t point, const SweepRows::Cells& cells);

  /// Once every point has its row: replaces the file with one in order, and shows each row to `visit`.
  void finish(const std::function<void(const SweepRows::Cells&)>& visit);

 private:
  std::filesystem::path path_;
  const SweepRows& rows_;
  std::string header_;
  std::vector<RowFile::Place> places_;
  std::size_t finished_ = 0;
  bool is_new_ = false;
  std::unique_ptr<RowFile> file_;
};

}  // namespace systole::cli
