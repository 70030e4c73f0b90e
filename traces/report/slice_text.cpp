#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <systole/common/text.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/report/wording.hpp>

namespace systole {
namespace {

constexpr std::string_view kChipPrefix = "chip";

std::string topology_of(const SliceRecord& slice) {
  std::vector<std::string> wrapped;
  for (std::size_t axis = 0; axis < slice.wraps.size(); ++axis) {
    if (slice.wraps[axis]) {
      wrapped.emplace_back(1, static_cast<char>('x' + axis));
    }
  }
  std::map<std::string, std::size_t> media;
  for (const LinkRecord& link : slice.links) {
    ++media[link.medium];
  }
  std::string text = fmt::format("{}: {} chip{}", slice.name, slice.chips, slice.chips == 1 ? "" : "s");
  text += wrapped.empty() ? "" : ", wrapping in " + list_of(wrapped, " and ");
  text += slice.twisted ? ", twisted" : "";
  for (const auto& [medium, directions] : media) {
    text += fmt::format(", {} {} link{}", directions / 2, medium, directions == 2 ? "" : "s");
  }
  return text + (slice.placement.empty() ? "" : "; ranks are placed on other chips");
}

void write_links(std::ostream& out, const RunRecord& run) {
  const SliceRecord& slice = *run.slice;
  double bytes = 0;
  double busy = 0;
  for (const LinkRecord& link : slice.links) {
    bytes += link.bytes.real();
    busy += link.busy.real() / run.cycles.real();
  }
  report::write_line(out, "links",
                     fmt::format("{} over all hops; the mean link is busy {} each way", approximate_size(bytes),
                                 report::percent(busy / static_cast<double>(slice.links.size()))));
  std::string_view label = "hottest";
  for (const LinkRecord* link : hottest_links(slice)) {
    report::write_line(
        out, label,
        fmt::format("{} to {} ({}): {}, busy {}", link->from.name, link->to.name, link->unit,
                    approximate_size(link->bytes.real()), report::percent(link->busy.real() / run.cycles.real())));
    label = "";
  }
  report::write_line(out, "exposed",
                     fmt::format("{:.3f} us of a chip's {:.3f} us of communication is not hidden by compute",
                                 run.microseconds(slice.exposed_communication), run.microseconds(slice.communication)));
}

}  // namespace

std::optional<unsigned> chip_in(std::string_view name) {
  unsigned chip = 0;
  if (!name.starts_with(kChipPrefix) ||
      std::from_chars(name.data() + kChipPrefix.size(), name.data() + name.size(), chip).ec != std::errc{}) {
    return std::nullopt;
  }
  return chip;
}

std::vector<const LinkRecord*> hottest_links(const SliceRecord& slice) {
  constexpr std::size_t kMost = 3;
  std::vector<const LinkRecord*> links;
  for (const LinkRecord& link : slice.links) {
    const auto cooler = std::ranges::find_if(links, [&](const LinkRecord* other) { return other->busy < link.busy; });
    if (link.busy > Cycles{}) {
      links.insert(cooler, &link);
      links.resize(std::min(links.size(), kMost));
    }
  }
  return links;
}

std::vector<UnitRecord> sums_over_chips(std::span<const UnitRecord> units) {
  std::vector<UnitRecord> sums;
  std::map<std::string, std::size_t> rows;
  for (const UnitRecord& unit : units) {
    const std::size_t dot = std::min(unit.name.find('.'), unit.name.size());
    const bool numerous = unit.kind == "link" || unit.kind == "remote_dma";
    std::string name = unit.name.substr(0, unit.name.find_first_of("0123456789.")) + "*" + unit.name.substr(dot);
    if (const std::size_t number = name.find_last_not_of("0123456789") + 1; numerous && number < name.size()) {
      name.replace(number, std::string::npos, "*");
    }
    const auto [row, fresh] = rows.emplace(name, sums.size());
    if (fresh) {
      sums.push_back({name, unit.kind, unit.cycles, {}});
    }
    for (std::size_t i = 0; i < unit.cycles.size() && !fresh; ++i) {
      sums[row->second].cycles.at(i).second += unit.cycles[i].second;
    }
  }
  return sums;
}

void write_slice_text(std::ostream& out, const RunRecord& run) {
  const SliceRecord& slice = run.slice.value();
  report::write_line(out, "slice", topology_of(slice));
  if (slice.reconfiguration) {
    report::write_line(out, "reconfigured",
                       fmt::format("a spare for failed cube {}, in {:.3f} ms before the run",
                                   fmt::join(slice.reconfiguration->failed_cubes, ", "),
                                   run.microseconds(slice.reconfiguration->cycles) / 1000));
  }
  if (slice.lower_bound && slice.lower_bound->time > Picoseconds{} && !run.steps.empty()) {
    const double bound = slice.lower_bound->time.real() / 1e6;
    report::write_line(out, "lower bound",
                       fmt::format("{:.3f} us, {}; the run took {:.2f} times that", bound, slice.lower_bound->formula,
                                   run.microseconds(run.cycles) / bound));
  }
  if (!slice.links.empty()) {
    write_links(out, run);
  }
}

}  // namespace systole
