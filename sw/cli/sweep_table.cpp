#include "sweep_table.hpp"

#include <systole/common/errors.hpp>
#include <systole/host/output_file.hpp>
#include <systole/report/csv_text.hpp>

#include "saved_sweep.hpp"

namespace systole::cli {

SweepTable::SweepTable(std::filesystem::path path, const SweepRows& rows)
    : path_(std::move(path)), rows_(rows), header_(csv_line(rows.headers())), places_(rows.sweep().size()) {
  std::error_code unknown;
  require(path_ != "-" && !std::filesystem::is_other(path_, unknown) && !names_descriptor(path_), path_.string(),
          "a sweep's table must be an ordinary file, since it is read again to sort it and to resume");
  is_new_ = !std::filesystem::exists(path_, unknown);
  OutputFile start(path_);
  start.stream() << header_;
  if (!is_new_) {
    file_ = std::make_unique<RowFile>(path_);  // For its lock.
  }
  if (!is_new_ && !std::filesystem::is_empty(path_, unknown)) {
    std::uint64_t end = header_.size();
    read_saved_sweep(path_, rows_, [&](std::size_t point, const SweepRows::Cells& cells) {
      if (!has(point)) {
        const std::string line = csv_line(cells);
        start.stream() << line;
        places_[point] = {end, line.size()};
        end += line.size();
        ++finished_;
      }
    });
  }
  start.commit();
  file_ = std::make_unique<RowFile>(path_);
}

SweepTable::~SweepTable() {
  if (std::error_code ignored; is_new_ && finished_ == 0) {
    std::filesystem::remove(std::filesystem::canonical(path_, ignored), ignored);
  }
}

void SweepTable::add(std::size_t point, const SweepRows::Cells& cells) {
  if (!has(point)) {
    places_[point] = file_->append(csv_line(cells));
    ++finished_;
  }
}

void SweepTable::finish(const std::function<void(const SweepRows::Cells&)>& visit) {
  OutputFile sorted(path_);
  sorted.stream() << header_;
  for (const RowFile::Place place : places_) {
    const std::string line = file_->read(place);
    sorted.stream() << line;
    visit(cells_of_csv_line(line));
  }
  sorted.commit();
}

}  // namespace systole::cli
