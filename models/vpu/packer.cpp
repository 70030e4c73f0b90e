#include <algorithm>
#include <numeric>
#include <systole/vpu/packer.hpp>
#include <systole/vpu/pipeliner.hpp>

namespace systole::vpu {
namespace {

/// Operations in a row group. Beyond this, filling and draining each loop costs little.
constexpr std::uint64_t kMostUnrolled = 4096;

/// Operations in an unrolled pass. Beyond this, rounding the interval up to whole cycles costs little.
constexpr std::uint64_t kMostJammed = 256;

constexpr std::array kJams{1U, 2U, 4U, 8U};

std::optional<Stage> best_stage(const Graph& graph, const VpuConfig& config, unsigned registers, bool loops) {
  std::optional<Stage> best =
      loops ? pipeline(graph, config, registers, Pace::kSpread) : sequence(graph, config, registers, Pace::kDense);
  if (loops) {
    std::optional<Stage> other = pipeline(graph, config, registers, Pace::kInOrder);
    if (other && (!best || other->interval < best->interval)) {
      best = std::move(other);
    }
  }
  return best ? best : sequence(graph, config, registers, Pace::kInOrder);
}

}  // namespace

Packer::Packer(Code code, const VpuConfig& config) : code_(std::move(code)), config_(config) {
  for (const Section& section : code_.sections) {
    PerSlot<std::uint64_t>& counts = section_operations_.emplace_back();
    for (const Step& step : section.steps) {
      ++counts[index_of(info_of(step.op)->slot)];
      counts[index_of(Slot::kCrossLane)] += step.transposed ? 1U : 0U;
    }
  }
  for (const unsigned jam : kJams) {
    std::optional<Schedule> schedule = rolled(jam);
    if (!schedule) {
      break;
    }
    rolled_.push_back(std::move(*schedule));
  }
}

PerSlot<std::uint64_t> Packer::operations(const Trips& trips) const {
  PerSlot<std::uint64_t> counts{};
  for (std::size_t i = 0; i < code_.sections.size(); ++i) {
    const std::optional<unsigned> loop = code_.sections[i].loop;
    for (std::size_t slot = 0; slot < counts.size(); ++slot) {
      counts[slot] += section_operations_[i][slot] * (loop ? trips[*loop] : 1);
    }
  }
  return counts;
}

std::optional<Schedule> Packer::rolled(unsigned jam) const {
  const auto [graphs, fixed] = section_graphs(code_, jam);
  if (fixed > config_.registers) {
    return std::nullopt;
  }
  Schedule schedule{.jam = jam, .fixed_registers = fixed};
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    const std::optional<unsigned> loop = code_.sections[i].loop;
    std::optional<Stage> stage = best_stage(graphs[i], config_, config_.registers - fixed, loop.has_value());
    if (!stage) {
      return std::nullopt;
    }
    stage->loop = loop;
    schedule.stages.push_back(std::move(*stage));
  }
  return schedule;
}

std::vector<Schedule> Packer::unrolled(const Trips& trips) const {
  const PerSlot<std::uint64_t> counts = operations(trips);
  const std::uint64_t size = std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  std::vector<Schedule> schedules;
  for (const unsigned jam : kJams) {
    if (size * jam > (jam == 1 ? kMostUnrolled : kMostJammed)) {
      break;
    }
    const Graph graph = unrolled_graph(code_, jam, trips);
    const auto keep = [&](std::optional<Stage> stage) {
      if (stage) {
        schedules.push_back({.unrolled = true, .jam = jam});
        schedules.back().stages.push_back(std::move(*stage));
      }
    };
    keep(sequence(graph, config_, config_.registers, Pace::kDense));
    for (const Pace pace : {Pace::kDense, Pace::kSpread, Pace::kInOrder}) {
      keep(pipeline(graph, config_, config_.registers, pace));
    }
  }
  return schedules;
}

const Schedule& Packer::fastest(const std::vector<Schedule>& unrolled, std::uint64_t groups, const Trips& trips) const {
  const auto time = [&](const Schedule& schedule) { return schedule.cycles(groups, trips); };
  const Schedule& best = *std::ranges::min_element(rolled_, {}, time);
  const auto rival = std::ranges::min_element(unrolled, {}, time);
  return rival != unrolled.end() && time(*rival) < time(best) ? *rival : best;
}

Schedule Packer::pack(std::uint64_t groups, const Trips& trips) const {
  return fastest(unrolled(trips), groups, trips);
}

Cycles Packer::cycles(std::uint64_t groups, const Trips& trips) {
  auto known = timings_.find(trips);
  if (known == timings_.end()) {
    known = timings_.emplace(trips, unrolled(trips)).first;
    for (Schedule& schedule : known->second) {
      schedule.stages.front().operations = std::vector<Operation>();
    }
  }
  return fastest(known->second, groups, trips).cycles(groups, trips);
}

}  // namespace systole::vpu
