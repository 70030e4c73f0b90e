#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "sweep_rows.hpp"

namespace systole::cli {

/// What is printed of a finished sweep: its counts, its best points and its first failures.
class SweepDigest {
 public:
  explicit SweepDigest(const SweepRows& rows);

  void add(const SweepRows::Cells& row);
  void write(std::ostream& out, const std::string& table, std::size_t resumed) const;

  /// Whether some point ran, and the rest were at worst impossible.
  bool succeeded() const { return ran_ > 0 && ran_ + impossible_ == rows_.sweep().size(); }

 private:
  struct Best {
    std::string label;
    std::string header;
    bool more_is_better = false;
    double value = 0;
    std::string point{};
  };

  std::string name_of_point(const SweepRows::Cells& row) const;

  const SweepRows& rows_;
  std::vector<Best> bests_;
  std::vector<std::string> failures_;
  std::size_t ran_ = 0;
  std::size_t impossible_ = 0;
  std::size_t to_retry_ = 0;
};

}  // namespace systole::cli
