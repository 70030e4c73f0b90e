#include "validate_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

namespace systole::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Group {
  std::string name;
  std::size_t rows = 0;
  std::vector<const Measurement*> ran{};  ///< By the size of their errors, smallest first.

  double mean_of(double (*value)(const Measurement*)) const {
    double sum = 0;
    for (const Measurement* row : ran) {
      sum += value(row);
    }
    return sum / static_cast<double>(ran.size());
  }

  static double size(const Measurement* row) { return std::abs(row->error()); }
  double mean() const { return mean_of(size); }
  double median() const { return (size(ran[(ran.size() - 1) / 2]) + size(ran[ran.size() / 2])) / 2; }
  double worst() const { return size(ran.back()); }
  double bias() const {
    return mean_of([](const Measurement* row) { return row->error(); });
  }
};

/// In the order in which they first appear.
std::vector<Group> groups_of(std::span<const Measurement> rows) {
  std::vector<Group> groups;
  for (const Measurement& row : rows) {
    auto group = std::ranges::find(groups, row.group, &Group::name);
    if (group == groups.end()) {
      group = groups.insert(group, {row.group});
    }
    ++group->rows;
    if (row.simulated_us) {
      group->ran.insert(std::ranges::upper_bound(group->ran, Group::size(&row), {}, Group::size), &row);
    }
  }
  return groups;
}

void write_groups(std::ostream& out, const std::vector<Group>& groups) {
  std::size_t width = 5;
  for (const Group& group : groups) {
    width = std::max(width, group.name.size());
  }
  out << fmt::format("{:<{}}  rows   ran     mean   median    worst     bias  worst row\n", "group", width);
  for (const Group& group : groups) {
    out << fmt::format("{:<{}} {:>5} {:>5}", group.name, width, group.rows, group.ran.size());
    if (!group.ran.empty()) {
      out << fmt::format(" {:>7.1f}% {:>7.1f}% {:>7.1f}% {:>+7.1f}%  {}: {}", 100 * group.mean(), 100 * group.median(),
                         100 * group.worst(), 100 * group.bias(), group.ran.back()->place, group.ran.back()->command);
    }
    out << '\n';
  }
}

}  // namespace

void write_validation_text(std::ostream& out, std::span<const Measurement> rows, bool every_row) {
  if (every_row) {
    out << " measured us  modelled us    error  row\n";
    for (const Measurement& row : rows) {
      if (row.simulated_us) {
        out << fmt::format("{:>12.2f} {:>12.2f} {:>+7.1f}%  {}: {}\n", row.measured_us, row.modelled_us(),
                           100 * row.error(), row.place, row.command);
      }
    }
    out << '\n';
  }
  write_groups(out, groups_of(rows));
  const auto left = std::ranges::count_if(rows, [](const Measurement& row) { return !row.simulated_us; });
  if (left > 0) {
    out << fmt::format("\n{} of {} rows could not be run, and are in none of these figures:\n", left, rows.size());
  }
  for (const Measurement& row : rows) {
    if (!row.simulated_us) {
      out << fmt::format("  {}: {}\n    {}\n", row.place, row.command, row.problem);
    }
  }
}

void write_validation_json(std::ostream& out, std::span<const Measurement> rows) {
  Json report{{"format", 1}, {"groups", Json::array()}, {"rows", Json::array()}, {"not_run", Json::array()}};
  for (const Group& group : groups_of(rows)) {
    Json entry{{"name", group.name}, {"rows", group.rows}, {"ran", group.ran.size()}};
    if (!group.ran.empty()) {
      entry.update({{"mean", group.mean()},
                    {"median", group.median()},
                    {"worst", group.worst()},
                    {"bias", group.bias()},
                    {"worst_row", group.ran.back()->place}});
    }
    report["groups"].push_back(entry);
  }
  for (const Measurement& row : rows) {
    Json entry{{"place", row.place}, {"group", row.group}, {"command", row.command}};
    if (row.simulated_us) {
      entry.update({{"measured_us", row.measured_us}, {"modelled_us", row.modelled_us()}, {"error", row.error()}});
    } else {
      entry["reason"] = row.problem;
    }
    report[row.simulated_us ? "rows" : "not_run"].push_back(entry);
  }
  out << report.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace systole::cli
