#include "sweep_digest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>
#include <systole/common/text.hpp>
#include <systole/report/wording.hpp>

#include "run_summary.hpp"

namespace systole::cli {

SweepDigest::SweepDigest(const SweepRows& rows)
    : rows_(rows), bests_{{"fastest", "time_us"}, {"least energy", "energy_j"}} {
  if (const Best rate{"most tokens", "tokens_per_second", true}; std::ranges::count(rows.headers(), rate.header) > 0) {
    bests_.push_back(rate);
  }
}

std::string SweepDigest::name_of_point(const SweepRows::Cells& row) const {
  std::vector<std::string> keys(rows_.sweep().axes().size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = fmt::format("{}={}", rows_.headers()[i], row[i]);
  }
  return list_of(keys, ", ");
}

void SweepDigest::add(const SweepRows::Cells& row) {
  constexpr std::size_t kFailuresShown = 3;
  const RunOutcome outcome = outcome_of(row.back());
  if (outcome != RunOutcome::kDone) {
    impossible_ += outcome == RunOutcome::kImpossible ? 1U : 0U;
    to_retry_ += outcome == RunOutcome::kCrashed || outcome == RunOutcome::kNotRun ? 1U : 0U;
    if (failures_.size() < kFailuresShown) {
      failures_.push_back(fmt::format("{}: {}", name_of_point(row), row.back()));
    }
    return;
  }
  const SweepRows::Cells& headers = rows_.headers();
  for (Best& best : bests_) {
    const auto column = static_cast<std::size_t>(std::ranges::find(headers, best.header) - headers.begin());
    if (row.at(column).empty()) {
      continue;
    }
    const double value = std::stod(row[column]);
    if (best.point.empty() || (best.more_is_better ? value > best.value : value < best.value)) {
      best.value = value;
      best.point = name_of_point(row);
    }
  }
  ++ran_;
}

void SweepDigest::write(std::ostream& out, const std::string& table, std::size_t resumed) const {
  const std::size_t points = rows_.sweep().size();
  std::vector<std::string> counts{fmt::format("{} ran", ran_)};
  for (const auto& [count, fate] : {std::pair{impossible_, "impossible"},
                                    {points - ran_ - impossible_ - to_retry_, "failed"},
                                    {to_retry_, "unfinished, which the same command tries again"}}) {
    if (count > 0) {
      counts.push_back(fmt::format("{} {}", count, fate));
    }
  }
  report::write_line(out, "table", resumed == 0 ? table : fmt::format("{}, resumed with {} rows", table, resumed));
  report::write_line(out, "points", fmt::format("{}: {}", points, list_of(counts, ", ")));
  for (const Best& best : bests_) {
    if (!best.point.empty()) {
      report::write_line(out, best.label, fmt::format("{}: {} {:.6g}", best.point, best.header, best.value));
    }
  }
  for (const std::string& failure : failures_) {
    report::write_line(out, "error", failure);
  }
}

}  // namespace systole::cli
