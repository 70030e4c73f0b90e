#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/compiler/tpu/place.hpp>
#include <systole/compiler/tpu/schedule.hpp>
#include <systole/hal/remote_registers.hpp>
#include <systole/host/estimates.hpp>
#include <utility>

namespace systole::compiler::tpu {
namespace {

/// Each takes about 500 bytes of the host's memory until it is written out.
constexpr std::size_t kMostPending = 1U << 17U;

/// Cores have the same addresses for memories of their own.
Touch on_core(unsigned core, Touch touch) {
  const Address own = touch.low < hal::map::kHbm ? Address{core + 1} << 56U : 0;
  return {touch.low + own, touch.high + own, touch.writer};
}

}  // namespace

// A core's lanes are its DMA engines, its MXUs, its VPU, a relay to each core, and its collectives.
Schedule::Schedule(const TpuConfig& tpu, unsigned cores, Bytes page, unsigned spare)
    : engines_(std::min(tpu.core.dma_count, kMostEngines)),
      mxus_(tpu.core.mxu_count),
      cores_(cores),
      lanes_per_core_(engines_ + mxus_ + 1 + cores + 1),
      streams_(cores, StreamWriter(page, hal::map::dma(page_engine()))) {
  if (const unsigned needed = page_semaphore() + 1 + spare; needed > tpu.core.semaphores) {
    throw InputError(fmt::format("semaphores is {}, but this graph needs {}; try --set semaphores={}",
                                 tpu.core.semaphores, needed, needed));
  }
  constexpr double kVectorLatency = 60;
  const double copy_latency = Estimates(tpu, cores).copy_latency();
  for (unsigned core = 0; core < cores; ++core) {
    const auto add_unit = [&](Address unit, double latency) {
      lanes_.push_back(
          {Role::kUnit, core, core, unit, static_cast<unsigned>(lanes_.size()) - first_lane(core), latency});
    };
    for (unsigned i = 0; i < engines_; ++i) {
      add_unit(hal::map::dma(i), copy_latency);
    }
    for (unsigned i = 0; i < mxus_; ++i) {
      add_unit(hal::map::mxu(i), array_latency(tpu.core.mxu));
    }
    add_unit(hal::map::kVpu, kVectorLatency);
    for (unsigned to = 0; to < cores; ++to) {
      lanes_.push_back({Role::kRelay, core, to, hal::map::send_queue(hal::remote::kSignalQueue),
                        engines_ + mxus_ + 1 + core - (core > to ? 1 : 0), kVectorLatency});
    }
    lanes_.push_back({Role::kCollective, core, core});
  }
}

Stamp Schedule::append(Entry entry, double cycles) {
  limit_commands(++commands_);
  Lane& lane = lanes_[entry.lane];
  entry.start = lane.free;
  for (const Stamps* needs : {&entry.needs, &entry.scalar_needs}) {
    for (const Stamp need : *needs) {
      entry.start =
          std::max(entry.start, need.lane == entry.lane && needs == &entry.needs ? 0 : entries_[need.command].end);
    }
  }
  lane.free = entry.start + cycles;
  entry.end = lane.free + lane.latency;
  lane.count += entry.order.skips() ? 0U : 1U;
  entry.count = lane.count;
  lane.last = static_cast<std::uint32_t>(entries_.size());
  entries_.push_back(std::move(entry));
  return {entries_.back().lane, *lane.last};
}

Stamp Schedule::relay_of(unsigned from, unsigned to, const Stamps& needs) {
  Stamp known{relay(from, to), 0};
  const bool told = std::ranges::all_of(needs, [&](Stamp need) {
    const auto found = relayed_.find({to, need.lane});
    if (found == relayed_.end() || found->second.first < need.command) {
      return false;
    }
    known.command = std::max(known.command, found->second.second.command);
    return true;
  });
  if (told) {
    return known;
  }
  // The firmware adds the chip's rank.
  const hal::RemoteCommand signal{.to = {0, to}, .arrival = {hal::SemaphoreCount::of(lanes_[known.lane].semaphore, 1)}};
  const auto words = std::bit_cast<std::array<std::uint64_t, sizeof signal / 8>>(signal);
  constexpr std::uint32_t kPeerWord = offsetof(hal::RemoteCommand, to) / 8;
  const hal::Site site = entries_[needs.front().command].order.site;
  known = append({known.lane,
                  {.words = {words.begin(), words.end()},
                   .unused = 1U << kPeerWord,
                   .terms = {{.base = words[kPeerWord], .cell = hal::map::kVmem, .scale = 1, .target = kPeerWord + 1}},
                   .site = hal::graph::site_of(site.line - 1, false)},
                  needs},
                 0);
  for (const Stamp need : needs) {
    auto& latest = relayed_[{to, need.lane}];
    latest = {std::max(latest.first, need.command), known};
  }
  return known;
}

Stamps Schedule::needs_of(unsigned core, std::span<const Touch> touches) {
  Stamps all;
  for (const Touch& touch : touches) {
    hazards_.collect(on_core(core, touch), all);
  }
  Stamps needs;
  for (unsigned other = 0; other < cores_; ++other) {
    Stamps its;
    std::ranges::copy_if(all, std::back_inserter(other == core ? needs : its),
                         [&](Stamp need) { return lanes_[need.lane].core == other; });
    if (!its.empty()) {
      needs.push_back(relay_of(other, core, its));
    }
  }
  return needs;
}

void Schedule::record(Stamp stamp, std::span<const Touch> touches) {
  for (const Touch& touch : touches) {
    hazards_.record(on_core(lanes_[stamp.lane].core, touch), stamp);
  }
}

void Schedule::add(std::uint32_t lane, Order order, double cycles, std::span<const Touch> touches,
                   std::span<const Touch> cells) {
  if (entries_.size() >= kMostPending) {
    drain(true);
  }
  Entry entry{lane, std::move(order)};
  entry.needs = needs_of(lanes_[lane].core, touches);
  entry.scalar_needs = needs_of(lanes_[lane].core, cells);
  const bool skips = entry.order.skips();
  const Stamp stamp = append(std::move(entry), cycles);
  if (!skips) {
    record(stamp, touches);
    record(stamp, cells);
  }
}

void Schedule::add_collective(std::uint32_t step, Address arguments, double cycles, std::span<const Touch> touches) {
  const hal::Site site = hal::graph::site_of(step, false);
  Entry entry{collectives(), {.words = {arguments}, .site = site}};
  entry.scalar_needs = needs_of(0, touches);
  record(append(std::move(entry), cycles), touches);
}

bool Schedule::needs_collective(const Entry& entry) const {
  const auto is_it = [&](Stamp need) { return need.lane == collectives() && need.command == unfinished_; };
  return entry.lane == collectives() || std::ranges::any_of(entry.needs, is_it) ||
         std::ranges::any_of(entry.scalar_needs, is_it);
}

void Schedule::finish_collective() {
  if (std::exchange(unfinished_, std::nullopt)) {
    streams_[0].finish_collective();
  }
}

/// The goals that neither `seen` nor the scalar core has awaited yet, the one expected last coming first.
std::vector<hal::SemaphoreCount> Schedule::news_for(std::vector<std::uint32_t>& seen, const Stamps& needs,
                                                    unsigned core) const {
  Stamps sorted = needs;
  std::sort(sorted.begin(), sorted.end(), [&](Stamp one, Stamp other) {
    return std::pair(entries_[one.command].end, one.command) > std::pair(entries_[other.command].end, other.command);
  });
  std::vector<hal::SemaphoreCount> goals;
  for (const Stamp need : sorted) {
    const Lane& lane = lanes_[need.lane];
    const std::uint32_t count = entries_[need.command].count;
    if (lane.role != Role::kCollective && count > seen[lane.semaphore] &&
        count > seen_[lanes_.size() + core][lane.semaphore]) {
      seen[lane.semaphore] = count;
      goals.push_back(hal::SemaphoreCount::of(lane.semaphore, count));
    }
  }
  return goals;
}

void Schedule::issue(Entry& entry) {
  const Lane& lane = lanes_[entry.lane];
  StreamWriter& stream = streams_[lane.core];
  std::vector<std::uint32_t>& scalar_seen = seen_[lanes_.size() + lane.core];
  std::vector<hal::SemaphoreCount> first = news_for(scalar_seen, entry.scalar_needs, lane.core);
  Stamps others;
  std::ranges::copy_if(entry.needs, std::back_inserter(others), [&](Stamp need) { return need.lane != entry.lane; });
  std::vector<hal::SemaphoreCount> goals = news_for(seen_[entry.lane], others, lane.core);
  const bool skips = entry.order.skips();
  // A command that waited in a queue which a collective shares would hold that up.
  const bool shared =
      unfinished_ && lane.core == 0 && entry.lane != dma(0, 0) && (entry.lane < mxu(0, 0) || entry.lane >= vpu(0));
  for (; goals.size() > (skips || shared ? 0 : hal::kMostWaits); goals.pop_back()) {
    first.push_back(goals.back());
    scalar_seen[goals.back().semaphore()] = static_cast<std::uint32_t>(goals.back().count());
  }
  stream.wait(first);
  const std::uint32_t step = entry.order.site.line - 1;
  if (lane.role == Role::kCollective) {
    stream.start_collective(entry.order.words[0], step);
    unfinished_ = static_cast<std::uint32_t>(&entry - entries_.data());
    return;
  }
  const bool counts = lane.role == Role::kUnit && !skips;
  entry.order.site = hal::graph::site_of(step, counts && opened_.insert(step).second);
  stream.command(lane.unit, std::move(entry.order), goals, hal::SemaphoreCount::of(lane.semaphore, counts ? 1 : 0));
}

void Schedule::drain(bool meet) {
  for (unsigned from = 0; from < cores_ && meet; ++from) {
    Stamps all;
    for (std::uint32_t lane = first_lane(from); lane < first_lane(from + 1); ++lane) {
      if (lanes_[lane].last && lanes_[lane].role != Role::kRelay) {
        all.push_back({lane, *lanes_[lane].last});
      }
    }
    for (unsigned to = 0; to < cores_ && !all.empty(); ++to) {
      if (to != from) {
        relay_of(from, to, all);
      }
    }
  }

  std::vector<std::uint32_t> order(entries_.size());
  std::iota(order.begin(), order.end(), 0U);
  std::sort(order.begin(), order.end(), [&](std::uint32_t one, std::uint32_t other) {
    return std::pair(entries_[one].start, one) < std::pair(entries_[other].start, other);
  });
  seen_.assign(lanes_.size() + cores_, std::vector<std::uint32_t>(lanes_per_core_));
  for (const std::uint32_t index : order) {
    if (needs_collective(entries_[index])) {
      finish_collective();
    }
    issue(entries_[index]);
  }
  finish_collective();

  std::vector<std::vector<hal::SemaphoreCount>> totals(cores_);
  for (Lane& lane : lanes_) {
    if (lane.count != 0 && lane.role != Role::kCollective) {
      totals[lane.listener].push_back(hal::SemaphoreCount::of(lane.semaphore, lane.count));
    }
    lane.free = 0;
    lane.count = 0;
    lane.last.reset();
  }
  for (unsigned core = 0; core < cores_; ++core) {
    streams_[core].rebase(totals[core]);
  }
  entries_.clear();
  hazards_.clear();
  relayed_.clear();
}

}  // namespace systole::compiler::tpu
