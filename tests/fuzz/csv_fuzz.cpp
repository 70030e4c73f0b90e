#include <array>
#include <systole/config/csv_table.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_csv(std::string_view input) {
  const CsvTable table(input_file(input), std::array<std::string, 1>{"time_us"});
  for (const CsvTable::Row& row : table.rows()) {
    allow_refusal([&] { table.check_width(row); });
    allow_refusal([&] { expect(table.number(row, "time_us").has_value() != table.text(row, "time_us").empty()); });
  }
}

}  // namespace systole::fuzz
