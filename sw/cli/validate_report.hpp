#pragma once

#include <optional>
#include <ostream>
#include <span>
#include <string>

namespace systole::cli {

/// One row of a table of measurements, and what the simulator made of it.
struct Measurement {
  std::string place;  ///< Like "table.csv:7".
  std::string group;
  std::string command;  ///< What follows `systole run`.
  double measured_us = 0;
  double overhead_us = 0;
  std::optional<double> simulated_us{};
  std::string problem{};  ///< Why it has no simulated time.

  double modelled_us() const { return simulated_us.value_or(0) + overhead_us; }
  double error() const { return modelled_us() / measured_us - 1; }
};

void write_validation_text(std::ostream& out, std::span<const Measurement> rows, bool every_row);
void write_validation_json(std::ostream& out, std::span<const Measurement> rows);

}  // namespace systole::cli
