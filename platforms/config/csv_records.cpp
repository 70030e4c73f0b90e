#include <algorithm>
#include <charconv>
#include <systole/common/errors.hpp>
#include <systole/config/csv_records.hpp>
#include <systole/config/text_file.hpp>
#include <utility>

namespace systole {

CsvRecords split_csv(std::string_view text, char separator) {
  constexpr std::size_t kMostCells = 4'000'000;
  std::size_t cells = 0;
  CsvRecords records;
  std::size_t line = 1;
  CsvRow row{line, {}};
  std::string cell;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    line += c == '\n' ? 1 : 0;
    if (records.open_quote) {
      if (c != '"') {
        cell += c;
      } else if (text[i + 1] == '"') {
        cell += text[++i];
      } else {
        records.open_quote.reset();
      }
    } else if (c == separator || c == '\n') {
      if (++cells > kMostCells) {
        throw InputError("too many cells; the limit is 4 million");
      }
      row.cells.push_back(one_line(std::exchange(cell, {})));
      if (c == '\n') {
        records.rows.push_back(std::exchange(row, {line, {}}));
      }
    } else if (c == '"' && trimmed(cell).empty()) {
      records.open_quote = line;
    } else {
      cell += c;
    }
  }
  return records;
}

std::optional<double> read_number(std::string_view text, char mark) {
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::size_t whole_end = std::min({text.find(mark), text.find_first_of("eE"), text.size()});
  std::string plain = text.starts_with('-') ? "-" : "";
  std::string_view whole = text.substr(sign, whole_end - sign);
  for (bool first = true;; first = false) {
    const std::size_t digits = std::min(whole.find_first_not_of("0123456789"), whole.size());
    const bool last = digits == whole.size();
    const bool leads = last || (digits >= 1 && digits <= 3 && whole[0] != '0');
    if (!last && text.find_first_of("eE") != std::string_view::npos) {
      return std::nullopt;  // Digits before an exponent are never grouped.
    }
    if (!(first ? leads : digits == 3) ||
        (!last && std::string_view(",. '").find(whole[digits]) == std::string_view::npos)) {
      return std::nullopt;
    }
    plain += whole.substr(0, digits);
    if (last) {
      break;
    }
    whole.remove_prefix(digits + 1);
  }
  plain += text.substr(whole_end);
  std::ranges::replace(plain, mark, '.');
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  return error == std::errc{} && end == plain.data() + plain.size() ? std::optional(value) : std::nullopt;
}

}  // namespace systole
