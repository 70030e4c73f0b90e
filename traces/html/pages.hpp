#pragma once

#include <cstddef>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace systole {

/// One workload on several platforms.
struct ComparePage {
  /// Of the JSON report's `verdict.shares`.
  struct Share {
    std::string text;  ///< Like "waiting for HBM".
    double share = 0;
  };

  struct Platform {
    std::string name;
    std::string error{};  ///< If there is one, the figures are not shown.
    double time_us = 0;
    double utilization = 0;
    double flops = 0;
    double memory_bytes = 0;  ///< Read from and written to device memory.
    std::optional<double> energy_j{};
    std::optional<double> area_mm2{};
    std::string bound{};
    std::vector<Share> verdict{};
    std::vector<std::string> notes{};
    std::optional<double> tokens_per_second{};  ///< Of a language model.
  };

  std::string workload;
  std::string summary{};
  std::vector<Platform> platforms{};
};

/// A sweep's table, as in its CSV. Columns are known by their headers: `error`, `time_us`, `energy_j` and `area_mm2`
/// have a meaning, and any other that holds numbers can be plotted.
struct SweepPage {
  std::string workload;
  std::string platform{};
  std::size_t varied = 0;  ///< How many of the first columns are varied keys.
  std::vector<std::string> headers{};
  std::vector<std::vector<std::string>> rows{};
};

/// Writes self-contained HTML pages. All the text that it is given stays text.
class HtmlPages {
 public:
  /// `data` is share/systole. Throws InputError if the scripts are not there, so make it before the work starts.
  explicit HtmlPages(const std::filesystem::path& data);

  void write(std::ostream& out, const ComparePage& page) const;
  void write(std::ostream& out, const SweepPage& page) const;

  /// A page that shows `json` with the scripts of that kind of page: "run", "compare" or "sweep".
  void write(std::ostream& out, std::string_view kind, std::string_view title, std::string_view json) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace systole
