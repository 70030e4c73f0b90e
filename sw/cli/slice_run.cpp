#include "slice_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/gpu/block_scheduler.hpp>
#include <systole/gpu/cluster/cluster_settings.hpp>
#include <systole/network/network_link.hpp>
#include <systole/pod/slice_text.hpp>
#include <systole/report/slice_text.hpp>

#include "host_memory.hpp"

namespace systole::cli {
namespace {

[[noreturn]] void refuse_slice(const Workload& workload) {
  std::vector<std::string> names;
  for (const Workload& other : builtin_workloads()) {
    if (other.runs_on_slices) {
      names.emplace_back(other.name);
    }
  }
  names.insert(names.end(), {"a launch file", "a StableHLO module", "a language model"});
  throw InputError(
      fmt::format("--slice: {} runs on one chip only; drop this option, or run {}", workload.name, list_of(names)));
}

}  // namespace

std::optional<Slice> choose_slice(RunOptions& options, PlatformConfig& config) {
  if (!options.slice) {
    return std::nullopt;
  }
  Slice slice = in_context("--slice", [&] { return slice_of(config, *options.slice); });
  if (options.placement) {
    slice.placement =
        in_context("--placement", [&] { return parse_placement(*options.placement, slice.chips(), options.seed); });
  }
  const auto* tpu = std::get_if<TpuConfig>(&config);
  if (slice.chips() == 1 && (!options.workload->runs_on_slices || tpu == nullptr || tpu->ici.ports == 0)) {
    return std::nullopt;
  }
  if (!options.workload->runs_on_slices) {
    refuse_slice(*options.workload);
  }
  require_memory_for(config, slice);
  options.request.slice = slice;
  if (auto* gpu = std::get_if<GpuConfig>(&config)) {
    *gpu = on_slice(*gpu, slice);
  }
  return slice;
}

bool checks_races(const RunOptions& options, Job& job) {
  constexpr unsigned kMostUnasked = 64;
  if (options.race_check && !options.race_check_asked && options.request.slice.chips() > kMostUnasked) {
    job.notes.push_back(
        fmt::format("on more than {} chips, races are looked for only with --race-check", kMostUnasked));
    return false;
  }
  return options.race_check;
}

SliceWatch::SliceWatch(Slice slice, std::span<Unit* const> units)
    : slice_(std::move(slice)),
      units_(units),
      overlap_(slice_.chips(), [&clock = units.front()->clock()] { return clock.now(); }) {
  for (Unit* unit : units) {
    const auto* link = dynamic_cast<const NetworkLink*>(unit);
    if (link != nullptr) {
      for (const Network::Node node : {link->link().from, link->link().to}) {
        if (node < slice_.chips()) {
          overlap_.watch(unit->basic_probes(), node, Overlap::Activity::kCommunication);
        }
      }
    } else if (unit->unit_kind() == "mxu" || unit->unit_kind() == "vpu") {
      overlap_.watch(unit->basic_probes(), chip_in(unit->name()).value(), Overlap::Activity::kCompute);
    } else if (unit->unit_kind() == "remote_dma" && slice_.chips() > 1) {
      overlap_.watch(unit->basic_probes(), chip_in(unit->name()).value(), Overlap::Activity::kCommunication,
                     "communicating");
    } else if (dynamic_cast<const BlockScheduler*>(unit) != nullptr) {
      // A GPU's SMs are busy in a collective too.
      const unsigned chip = chip_in(unit->name()).value();
      overlap_.watch(unit->basic_probes(), chip, Overlap::Activity::kCompute, "computing");
      overlap_.watch(unit->basic_probes(), chip, Overlap::Activity::kCommunication, "communicating");
    }
  }
}

LinkRecord::End SliceWatch::end_named(const std::string& name) const {
  const std::optional<unsigned> chip = chip_in(name);
  return {name, chip, std::to_array(slice_.shape.coordinates(chip.value_or(0)).at)};
}

void SliceWatch::complete(RunRecord& record, const PlatformConfig& config, const Job& job) const {
  const Overlap::Totals totals = overlap_.mean_before(record.cycles);
  SliceRecord slice{.name = slice_.name(),
                    .chips = slice_.chips(),
                    .shape = std::to_array(slice_.shape.size),
                    .wraps = std::to_array(slice_.shape.wraps),
                    .twisted = slice_.shape.twisted,
                    .placement = slice_.placement,
                    .communication = totals.communication,
                    .exposed_communication = totals.exposed};
  for (std::size_t i = 0; i < units_.size(); ++i) {
    if (const auto* unit = dynamic_cast<const NetworkLink*>(units_[i])) {
      const Network::Link& link = unit->link();
      slice.links.push_back({unit->name(), link.medium, end_named(unit->network().name_of(link.from)),
                             end_named(unit->network().name_of(link.to)), link.wires.config().bandwidth,
                             Bytes{record.units[i].counter("bytes")}, record.units[i].cycles_in(State::kBusy)});
    }
  }
  if (job.lower_bound) {
    slice.lower_bound = {job.lower_bound->time, job.lower_bound->formula};
  }
  if (const auto* tpu = std::get_if<TpuConfig>(&config); tpu != nullptr && !tpu->ici.failed_cubes.empty()) {
    slice.reconfiguration = {tpu->ici.failed_cubes, tpu->ici.reconfiguration};
  }
  record.slice = std::move(slice);
  record.peak_flops *= slice_.chips();
}

}  // namespace systole::cli
