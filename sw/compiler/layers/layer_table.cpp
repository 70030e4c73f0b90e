#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/compiler/layers/layer_table.hpp>
#include <systole/config/csv_records.hpp>
#include <systole/config/text_file.hpp>

namespace systole::compiler {
namespace {

constexpr double kLargestLayerSize = 1U << 31U;
constexpr std::size_t kMostTableLayers = 100'000;

struct SizeColumn {
  std::string_view meaning;
  std::uint64_t TableLayer::* member;
};

constexpr SizeColumn kConvolutionColumns[] = {{"the input's height", &TableLayer::height},
                                              {"the input's width", &TableLayer::width},
                                              {"the filter's height", &TableLayer::filter_height},
                                              {"the filter's width", &TableLayer::filter_width},
                                              {"the number of channels", &TableLayer::channels},
                                              {"the number of filters", &TableLayer::filters},
                                              {"the stride", &TableLayer::stride}};
constexpr SizeColumn kProductColumns[] = {
    {"M", &TableLayer::height}, {"N", &TableLayer::filters}, {"K", &TableLayer::channels}};

std::string_view cell_of(const CsvRow& row, std::size_t column) {
  return column < row.cells.size() ? row.cells[column] : std::string_view{};
}

bool is_numeral(std::string_view cell) { return read_number(cell, '.') || read_number(cell, ','); }

std::size_t numerals_in(const CsvRow& row, std::size_t from = 1, std::size_t to = 8) {
  std::size_t count = 0;
  for (std::size_t column = from; column < to; ++column) {
    count += is_numeral(cell_of(row, column)) ? 1U : 0U;
  }
  return count;
}

bool is_convolution_row(const CsvRow& row) {
  return numerals_in(row, 4) >= 3 || (is_numeral(cell_of(row, 4)) && is_numeral(cell_of(row, 7)));
}

/// A spreadsheet's errors, such as #REF! and #N/A, do not.
bool starts_comment(const std::string& cell) {
  const bool in_capitals = cell.find_first_not_of("#/0!?ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos;
  return cell.starts_with('#') && !(in_capitals && (cell.ends_with('!') || cell.ends_with('?') || cell == "#N/A"));
}

/// After a name alone, one would hide a layer whose sizes are unreadable.
std::vector<std::string>::iterator first_comment(CsvRow& row) {
  const auto comment = std::ranges::find_if(row.cells, starts_comment);
  return comment == row.cells.begin() + 1 && numerals_in(row) > 0 ? row.cells.end() : comment;
}

/// Drops comments, blank rows, and blank columns on the left.
void tidy_rows(std::vector<CsvRow>& rows) {
  std::size_t margin = SIZE_MAX;
  for (CsvRow& row : rows) {
    row.cells.erase(first_comment(row), row.cells.end());
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      // A comment after a size needs no separator.
      std::string& cell = row.cells[column];
      if (const std::string_view before = trimmed(std::string_view(cell).substr(0, cell.find('#')));
          column > 0 && before.size() < cell.size() && is_numeral(before)) {
        cell = std::string(before);
        row.cells.resize(column + 1);
      }
    }
    while (!row.cells.empty() && row.cells.back().empty()) {
      row.cells.pop_back();
    }
    if (row.cells.size() > 3) {
      const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
      const std::size_t blank = static_cast<std::size_t>(first - row.cells.begin());
      margin = std::min(margin, blank > 0 && is_numeral(*first) ? blank - 1 : blank);
    }
  }
  std::erase_if(rows, [](const CsvRow& row) { return row.cells.empty(); });
  for (CsvRow& row : rows) {
    if (margin < row.cells.size()) {
      row.cells.erase(row.cells.begin(), row.cells.begin() + static_cast<std::ptrdiff_t>(margin));
    }
  }
}

/// With the separator that gives the most sizes.
std::vector<CsvRow> rows_of_table(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, 8_MiB);
  CsvRecords best;
  std::size_t most = 0;
  for (const char separator : kCsvSeparators) {
    CsvRecords records = in_context(path.string(), [&] { return split_csv(text, separator); });
    tidy_rows(records.rows);
    std::size_t sizes = records.open_quote ? 1 : 0;
    for (const CsvRow& row : records.rows) {
      sizes += 2 * numerals_in(row);
    }
    if (sizes > most) {
      most = sizes;
      best = std::move(records);
    }
  }
  if (best.open_quote) {
    throw InputError(fmt::format("{}:{}: a quote is never closed", path.string(), *best.open_quote));
  }
  return std::move(best.rows);
}

class LayerTableReader {
 public:
  explicit LayerTableReader(const std::filesystem::path& path) : table_{path} {
    sort_rows(rows_of_table(path));
    require(!rows_.empty(), path.string(),
            "no row is a layer; write name, M, N, K or name, height, width, filter height, filter width, channels, "
            "filters, stride");
    require(rows_.size() <= kMostTableLayers, path.string(),
            fmt::format("a table may have {} layers", kMostTableLayers));
    if (!header_has_mnk() && std::ranges::any_of(rows_, is_convolution_row)) {
      columns_ = kConvolutionColumns;
    }
  }

  LayerTable read() && {
    for (const CsvRow& row : rows_) {
      table_.layers.push_back(layer_of(row));
    }
    warn_of_columns();
    return std::move(table_);
  }

 private:
  std::string place(const CsvRow& row) const { return fmt::format("{}:{}", table_.path.string(), row.line); }

  /// Into the header, layers, and titles.
  void sort_rows(std::vector<CsvRow> rows) {
    const auto is_header = [](const CsvRow& row) { return row.cells.size() > 3 && numerals_in(row) == 0; };
    const auto first_layer = std::ranges::find_if(rows, [](const CsvRow& row) { return numerals_in(row) >= 3; });
    const auto header = std::find_if(rows.begin(), first_layer, is_header);
    if (header != first_layer) {
      header_ = *header;
    }
    for (auto row = header == first_layer ? rows.begin() : header; row != rows.end(); ++row) {
      const bool is_title = rows_.empty() && row->cells.size() < 4 && numerals_in(*row) == 0;
      if (is_title || row->cells == header_.cells) {
        continue;
      }
      if (row->cells.size() == 1 || lower_case(row->cells[0]) == "total" || (rows_.empty() && is_header(*row))) {
        table_.warnings.push_back(
            fmt::format("{}: {} is taken for a remark, not a layer", place(*row), in_quotes(row->cells[0])));
      } else {
        rows_.push_back(std::move(*row));
      }
    }
  }

  std::string header_letters() const {
    return lower_case(fmt::format("{}{}{}", cell_of(header_, 1), cell_of(header_, 2), cell_of(header_, 3)));
  }

  /// Names cannot be trusted, unless they are M, N, K and more, for columns that would else be a convolution's.
  bool header_has_mnk() const { return header_letters() == "mnk" && header_.cells.size() >= 7; }

  /// 1,000 may be a thousand or one. A column that shows decimals shows them in every cell.
  std::optional<char> decimal_mark(std::size_t column, std::string_view cell) {
    auto [known, is_new] = whole_cells_.try_emplace(column);
    if (is_new) {
      known->second = std::ranges::any_of(rows_, [column](const CsvRow& row) {
        const std::string_view other = cell_of(row, column);
        return is_numeral(other) && !other.ends_with(".000") && !other.ends_with(",000");
      });
    }
    return known->second ? std::optional(cell.ends_with(",000") ? '.' : ',') : std::nullopt;
  }

  std::uint64_t size_at(const CsvRow& row, std::size_t column) {
    const std::string_view cell = cell_of(row, column);
    const auto whole = [cell](char mark) {
      const double value = read_number(cell, mark).value_or(0);
      return value >= 1 && value <= kLargestLayerSize && value == std::floor(value) ? static_cast<std::uint64_t>(value)
                                                                                    : 0;
    };
    const auto refusal = [&](std::string_view why) {
      return InputError(fmt::format("{}: column {}, {}, is {}; {}", place(row), column + 1,
                                    columns_[column - 1].meaning, cell.empty() ? "empty" : in_quotes(cell), why));
    };
    const std::uint64_t low = std::min(whole('.'), whole(','));
    const std::uint64_t high = std::max(whole('.'), whole(','));
    if (high == 0) {
      throw refusal(fmt::format("give a whole number from 1 to {:.0f}", kLargestLayerSize));
    }
    if (low == 0 || low == high) {
      return high;
    }
    if (const auto mark = decimal_mark(column, cell)) {
      return whole(*mark);
    }
    throw refusal(fmt::format("write {} or {}", low, high));
  }

  TableLayer layer_of(const CsvRow& row) {
    TableLayer layer{row.cells[0].empty() ? fmt::format("layer@{}", row.line) : row.cells[0],
                     static_cast<std::uint32_t>(row.line)};
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      layer.*columns_[i].member = size_at(row, i + 1);
    }
    layer.depthwise = columns_.size() > 3 && layer.name.find("DP") != std::string::npos;
    require(layer.filter_height <= layer.height && layer.filter_width <= layer.width, place(row),
            fmt::format("the filter, {} x {}, is larger than the input, {} x {}, which must include its padding",
                        layer.filter_height, layer.filter_width, layer.height, layer.width));
    return layer;
  }

  void warn_of_columns() {
    const std::string file = table_.path.string();
    if (const std::string letters = header_letters();
        letters != "mnk" && std::ranges::is_permutation(letters, std::string_view("mnk"))) {
      table_.warnings.push_back(file + ": the sizes are read as M, N, K, as SCALE-Sim does, whatever the header says");
    }
    std::map<std::size_t, std::string> names;
    const auto note = [&](const CsvRow& row, auto name_for) {
      for (std::size_t column = columns_.size() + 1; column < row.cells.size(); ++column) {
        if (!row.cells[column].empty() && !names.contains(column)) {
          names[column] = fmt::format("{}{}", column + 1, name_for(row.cells[column]));
        }
      }
    };
    note(header_, [](std::string_view cell) { return fmt::format(" ({})", in_quotes(cell)); });
    for (const CsvRow& row : rows_) {
      note(row, [](std::string_view cell) {
        return cell.find(':') != std::string_view::npos && is_numeral(cell.substr(0, cell.find(':'))) ? " (sparsity)"
                                                                                                      : "";
      });
    }
    std::vector<std::string> unused;
    unused.reserve(names.size());
    for (auto& [column, name] : names) {
      unused.push_back(std::move(name));
    }
    if (!unused.empty()) {
      table_.warnings.push_back(fmt::format("{}: not modelled, so of no effect: column{} {}", file,
                                            unused.size() > 1 ? "s" : "", list_of(unused, " and ")));
    }
  }

  LayerTable table_;
  CsvRow header_{};
  std::vector<CsvRow> rows_;
  std::span<const SizeColumn> columns_ = kProductColumns;
  std::map<std::size_t, bool> whole_cells_;  ///< By column: whether some cell has no three decimals.
};

}  // namespace

LayerTable read_layer_table(const std::filesystem::path& path) { return LayerTableReader(path).read(); }

}  // namespace systole::compiler
