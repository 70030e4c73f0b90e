#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/gpu/block_scheduler.hpp>
#include <systole/gpu/cluster/peer_copier.hpp>
#include <systole/gpu/sampling/sampled_kernel.hpp>
#include <systole/hal/gpu_peers.hpp>
#include <systole/sm/sm.hpp>
#include <systole/sm/sm_core.hpp>
#include <utility>

namespace systole {
namespace {

bool needs_peer_copier(const MemoryCopy& copy) {
  return copy.rows != 1 || hal::peers::window_of(copy.from | copy.to) != 0;
}

}  // namespace

struct BlockScheduler::Entry {
  StreamCommand command;
  std::size_t number;
  Cycles submitted;
  CommandOutcome outcome{};
  std::optional<Cycles> due{};  ///< When its launch cost will have passed.
  bool started = false;
  bool dropped = false;  ///< By a reset.

  std::shared_ptr<sm::Grid> grid{};
  std::optional<sampling::SampledKernel> sampled{};  ///< Until the sample has ended.
  const sampling::LikeKernels::Record* stand_in = nullptr;
  std::vector<UnitRecord> before{};  ///< Of the workers, if it may stand in for later kernels.
  bool accompanied = false;          ///< By a kernel of another stream.
  std::uint64_t clusters = 0;
  std::uint64_t dispatched = 0;
  std::uint64_t running_blocks = 0;  ///< Or copies. Those not yet dispatched count too.
  std::uint64_t withholding_blocks = 0;
  Cycles allowed{};  ///< When its last block let dependent kernels start.
  Cycles end{};

  const KernelLaunch* kernel() const { return std::get_if<KernelLaunch>(&command.work); }
  const MemoryCopy* copy() const { return std::get_if<MemoryCopy>(&command.work); }
};

BlockScheduler::BlockScheduler(const sc_core::sc_module_name& name, const GpuConfig& config, std::vector<Sm*> sms,
                               std::vector<Unit*> memories, DeviceMemory& device_memory, SharedClock clock)
    : ActiveUnit(name, "scheduler", config.sm.clock, std::move(clock), {}, {State::kStartup}),
      config_(config),
      device_memory_(device_memory),
      workers_(std::move(memories)),
      placer_(std::move(sms)),
      copies_(memory, device_memory, config.sm.values),
      launch_(bank()),
      like_kernels_(std::make_shared<sampling::LikeKernels>(config.sampling_budget)),
      like_collectives_(config.sampling_budget),
      running_probe_(declare_probe({"running", ProbeKind::kNumber, 16})) {
  workers_.insert(workers_.end(), placer_.sms().begin(), placer_.sms().end());
  bank().computed(hal::gpu::kCompleted, [this](std::size_t) { return completed_; });
  bank().stored(hal::gpu::kStream, {&stream_register_, 1});
  bank().action(hal::gpu::kSubmit, [this](std::uint64_t, Cycles at) {
    try {
      if (!stopped()) {
        submit({launch_.launch(), static_cast<unsigned>(stream_register_)}, at);
      }
    } catch (const InputError& error) {
      fail({error.what()});
    }
  });
  declare_counter("commands", [this] {
    return std::ranges::count_if(entries_, [](const auto& entry) { return entry->outcome.finished; });
  });
}

BlockScheduler::~BlockScheduler() = default;

void BlockScheduler::join_cluster(PeerCopier& copier, std::span<Unit* const> links) {
  peer_copier_ = &copier;
  computing_probe_ = &declare_probe({"computing", ProbeKind::kNumber, 1});
  communicating_probe_ = &declare_probe({"communicating", ProbeKind::kNumber, 1});
  links_ = links.size();
  workers_.insert(workers_.end(), links.begin(), links.end());
}

void BlockScheduler::signal(std::size_t command, Cycles at) {
  Entry& entry = *entries_.at(command);
  require(entry.command.signals > 0, "a command", "it got more signals than it waits for");
  --entry.command.signals;
  entry.submitted = std::max(entry.submitted, at);
  alarm().wake_at(at);
}

std::size_t BlockScheduler::submit(StreamCommand command, Cycles at) {
  const std::size_t number = entries_.size();
  require(std::ranges::all_of(command.after,
                              [&](std::size_t other) { return other < number && !entries_[other]->dropped; }),
          "a command", "it can only come after earlier ones, submitted since the last reset");
  CommandOutcome outcome;
  if (const auto* kernel = std::get_if<KernelLaunch>(&command.work)) {
    validate(*kernel, config_.sm, config_.sm_count);
    outcome.occupancy = occupancy_of(needs_of(*kernel, config_.sm), config_.sm);
  } else if (const auto* copy = std::get_if<MemoryCopy>(&command.work)) {
    require(copy->size > Bytes{}, "a copy", "it must have at least one byte");
    if (needs_peer_copier(*copy)) {
      require(peer_copier_ != nullptr, "a copy", "only in a cluster can it have several rows, or reach a peer");
      peer_copier_->check(*copy);
    }
  }
  std::deque<Entry*>& stream = streams_[command.stream];
  stream.push_back(
      entries_.emplace_back(std::make_unique<Entry>(Entry{std::move(command), number, at, outcome})).get());
  alarm().wake_at(at);
  update_irq();
  return number;
}

const CommandOutcome& BlockScheduler::outcome(std::size_t command) const { return entries_.at(command)->outcome; }

void BlockScheduler::drop_profile(std::size_t command) { entries_.at(command)->outcome.profile = KernelProfile{}; }

std::optional<Cycles> BlockScheduler::ready_time(const Entry& entry, const Entry* before) const {
  Cycles ready = entry.submitted;
  if (before != nullptr) {
    const bool overlaps = entry.command.mode == LaunchMode::kProgrammatic && entry.kernel() != nullptr && before->grid;
    if (!overlaps || before->withholding_blocks != 0 || before->sampled) {
      return std::nullopt;
    }
    ready = std::max(ready, before->allowed);
  }
  const bool free = entry.command.signals == 0 && std::ranges::all_of(entry.command.after, [&](std::size_t n) {
                      return entries_[n]->outcome.finished;
                    });
  return free ? std::optional(std::max(ready, clock().now())) : std::nullopt;
}

Cycles BlockScheduler::cost_of(const Entry& entry) const {
  if (entry.kernel() == nullptr) {
    return entry.copy() != nullptr ? config_.launch.copy : Cycles{};
  }
  const std::array costs{config_.launch.stream, config_.launch.graph, config_.launch.programmatic,
                         config_.launch.collective};
  const Cycles cost = costs[static_cast<std::size_t>(entry.command.mode)] + entry.command.setup;
  return cost - std::min(cost, config_.sm.block_latency);  // The SM adds that.
}

void BlockScheduler::advance(std::deque<Entry*>& stream, Cycles now) {
  const Entry* before = nullptr;
  for (Entry* entry : stream) {
    if (const auto ready = entry->due ? std::nullopt : ready_time(*entry, before)) {
      entry->outcome.ready = *ready;
      entry->due = *ready + cost_of(*entry);
    }
    if (!entry->started && entry->due && *entry->due <= now) {
      start(*entry, before != nullptr, now);
    }
    if (!entry->started) {
      alarm().wake_at(entry->due.value_or(Cycles::max()));
      return;
    }
    before = entry;
  }
}

void BlockScheduler::start_copy(Entry& entry, const MemoryCopy& copy) {
  entry.running_blocks = 1;
  const auto done = [this, &entry](Cycles began, Cycles ended) {
    entry.outcome.start = began;
    entry.running_blocks = 0;
    entry.end = ended;
    alarm().wake_at(ended);
  };
  if (needs_peer_copier(copy)) {
    peer_copier_->add(copy, done);
  } else {
    copies_.add(copy, done);
  }
}

void BlockScheduler::start(Entry& entry, bool follows_running_kernel, Cycles now) {
  entry.started = true;
  entry.outcome.start = now;
  running_.push_back(&entry);
  if (entry.copy() != nullptr) {
    start_copy(entry, *entry.copy());
    return;
  }
  if (entry.kernel() == nullptr) {
    alarm().wake_at(now + 1_cycles);
    return;
  }
  for (Entry* other : running_) {
    if (other->kernel() != nullptr && other->command.stream != entry.command.stream) {
      entry.accompanied = other->accompanied = true;
    }
  }
  if (reuse(entry, now)) {
    return;
  }
  entry.grid = std::make_shared<sm::Grid>(*entry.kernel(), config_.sm, entry.number);
  sm::Grid& grid = *entry.grid;
  grid.started = now;
  if (follows_running_kernel) {
    grid.prerequisite_ended.reset();
  }
  entry.clusters = grid.clusters();
  sample_if_long(entry, now);
  entry.running_blocks = entry.withholding_blocks = entry.clusters * grid.launch.cluster.volume();
  grid.on_block_ended = [this, &entry](const sm::Block& block, Cycles at) {
    if (entry.sampled) {
      entry.sampled->record(block, at);
    }
    --entry.running_blocks;
    entry.end = std::max({entry.end, at, block.core->clock().cycle_of(block.stores_done)});
    alarm().wake_at(at);
  };
  grid.on_dependents_allowed = [this, &entry](Cycles at) {
    entry.allowed = std::max(entry.allowed, at);
    if (--entry.withholding_blocks == 0) {
      alarm().wake_at(at);
    }
  };
}

bool BlockScheduler::reuse(Entry& entry, Cycles now) {
  const StreamCommand& command = entry.command;
  if (config_.sm.values || !config_.sampling || command.shortcuts != Shortcuts::kSampleOrReuse ||
      command.likeness == 0) {
    return false;
  }
  entry.running_blocks = 1;
  entry.outcome.reused =
      likes_of(entry).stands_in_for(command, [this, &entry, now](const sampling::LikeKernels::Record& record) {
        const CommandOutcome& like = record.outcome;
        entry.stand_in = &record;
        entry.outcome.profile = like.profile;
        entry.outcome.simulated_blocks = entry.outcome.simulated_work = 0;
        entry.running_blocks = 0;
        entry.end = now + (like.end - like.ready - cost_of(entry));
        alarm().wake_at(std::max(entry.end, clock().now()));
      });
  if (!entry.outcome.reused) {
    entry.before = sampling::LikeKernels::records_of(workers_, now);
  }
  return entry.outcome.reused;
}

sampling::LikeKernels& BlockScheduler::likes_of(const Entry& entry) {
  return entry.command.mode == LaunchMode::kCollective ? like_collectives_ : *like_kernels_;
}

std::size_t BlockScheduler::first_own_worker(const Entry& entry) const {
  return entry.command.mode == LaunchMode::kCollective && entry.accompanied ? workers_.size() - links_ : 0;
}

void BlockScheduler::keep_record(Entry& entry, Cycles now) {
  const std::size_t first = first_own_worker(entry);
  const std::size_t count = workers_.size() - first - (entry.command.mode == LaunchMode::kCollective ? 0 : links_);
  const std::vector<UnitRecord> before = std::exchange(entry.before, {});
  const std::span own = std::span(before).subspan(first, count);
  likes_of(entry).keep(entry.command.likeness,
                       {entry.outcome,
                        first,
                        {own.begin(), own.end()},
                        sampling::LikeKernels::records_of(std::span(workers_).subspan(first, count), now)});
}

void BlockScheduler::sample_if_long(Entry& entry, Cycles now) {
  sm::Grid& grid = *entry.grid;
  // Copies between GPUs take neither SMs nor L2, so they can go on beside a sample. The links are then theirs.
  const auto stays_aside = [&](const Entry* other) {
    return other->command.stream == entry.command.stream ||
           (other->kernel() == nullptr && (other->copy() == nullptr || needs_peer_copier(*other->copy())));
  };
  const auto is_alone = [&] {
    return streams_.size() == 1 || std::ranges::all_of(streams_, [&](const auto& stream) {
             return std::ranges::all_of(stream.second, stays_aside);
           });
  };
  // Blocks that keep step must be cut alike on all GPUs, whatever else each is doing.
  const bool in_step = grid.launch.sampled_steps != 0;
  const Shortcuts shortcuts = entry.command.shortcuts;
  if (config_.sm.values || !config_.sampling || shortcuts == Shortcuts::kNone ||
      (!in_step && shortcuts == Shortcuts::kSample && !is_alone())) {
    return;
  }
  const std::size_t wave_size = placer_.capacity(grid.occupancy, grid.launch.cluster.volume());
  if (auto sample = in_step ? sampling::sample_in_step(grid, wave_size)
                            : sampling::choose_sample(grid, device_memory_, wave_size, config_)) {
    entry.clusters = sample->kept.size();
    const std::size_t units = workers_.size() - (in_step || streams_.size() == 1 ? 0 : links_);
    entry.sampled.emplace(std::move(*sample), config_, std::span(workers_).first(units)).start_counting(now);
  }
}

bool BlockScheduler::has_ended(Entry& entry, Cycles now) {
  if (!entry.started || entry.running_blocks != 0) {
    return false;
  }
  if (entry.sampled && entry.end <= now) {
    const Cycles more = entry.sampled->complete(now, entry.grid->profile, entry.outcome, first_own_worker(entry));
    entry.sampled.reset();
    entry.end += more;
    entry.allowed += more;
  }
  if (entry.end > now) {
    alarm().wake_at(entry.end);
  }
  return entry.end <= now;
}

/// It hands out a block a cycle. A later kernel gets only the room that no earlier one can use.
void BlockScheduler::dispatch(Cycles now) {
  for (Entry* entry : running_) {
    while (entry->dispatched < entry->clusters) {
      const std::span<Sm* const> sms = placer_.place(entry->grid->needs, entry->grid->launch.cluster.volume());
      if (sms.empty()) {
        break;
      }
      next_dispatch_ = std::max(next_dispatch_, now);
      if (entry->dispatched == 0) {
        entry->grid->started = entry->outcome.start = next_dispatch_;
      }
      const std::uint64_t place = entry->dispatched++;
      const auto cluster =
          std::make_shared<sm::Cluster>(entry->grid, entry->sampled ? entry->sampled->sample().kept[place] : place);
      if (entry->sampled) {
        cluster->loop_limits = entry->sampled->sample().limits_at(place);
      }
      for (std::size_t rank = 0; rank < sms.size(); ++rank) {
        sms[rank]->core().add(cluster->blocks[rank].share(), next_dispatch_);
      }
      next_dispatch_ += Cycles{sms.size()};
    }
  }
}

void BlockScheduler::finish(Entry& entry, Entry* next, Cycles now) {
  entry.outcome.finished = true;
  entry.outcome.end = now;
  if (entry.grid) {
    entry.outcome.profile = std::move(entry.grid->profile);
    entry.grid.reset();
  }
  if (entry.stand_in != nullptr) {
    entry.stand_in->repeat(workers_);
  } else if (!entry.before.empty()) {
    keep_record(entry, now);
  }
  std::erase(running_, &entry);
  ++completed_;
  if (entry.command.on_finished) {
    entry.command.on_finished(now);
  }
  if (next != nullptr && next->grid) {
    next->grid->prerequisite_ended = now;
    if (next->sampled) {
      next->sampled->start_counting(now);
    }
    for (Sm* sm : placer_.sms()) {
      sm->core().release_grid(*next->grid);
    }
  }
}

State BlockScheduler::step(Cycles now) {
  for (auto& [number, stream] : streams_) {
    while (!stream.empty() && has_ended(*stream.front(), now)) {
      finish(*stream.front(), stream.size() > 1 ? stream[1] : nullptr, now);
      stream.pop_front();
    }
  }
  std::erase_if(streams_, [](const auto& stream) { return stream.second.empty(); });
  for (auto& [number, stream] : streams_) {
    advance(stream, now);
  }
  copies_.advance();
  dispatch(now);
  running_probe_.set(now, running_.size());
  if (computing_probe_ != nullptr) {
    const auto runs = [&](bool collective) {
      return std::ranges::any_of(running_, [&](const Entry* entry) {
        return entry->kernel() != nullptr && (entry->command.mode == LaunchMode::kCollective) == collective;
      });
    };
    const bool prepares = std::ranges::any_of(streams_, [](const auto& stream) {
      const Entry& next = *stream.second.front();
      return next.command.mode == LaunchMode::kCollective && next.kernel() != nullptr && next.due && !next.started;
    });
    computing_probe_->set(now, runs(false) ? 1 : 0);
    communicating_probe_->set(now, prepares || runs(true) ? 1 : 0);
  }
  if (!running_.empty()) {
    return State::kBusy;
  }
  return streams_.empty() ? State::kIdle : State::kStartup;
}

void BlockScheduler::clear() {
  for (const auto& entry : entries_) {
    entry->dropped = !entry->outcome.finished;
    entry->grid.reset();
  }
  streams_.clear();
  running_.clear();
  copies_.clear();
  if (peer_copier_ != nullptr) {
    peer_copier_->clear();
  }
  completed_ = 0;
  running_probe_.set(clock().now(), 0);
}

std::uint64_t BlockScheduler::status() const { return hal::unit::kRoom | (streams_.empty() ? hal::unit::kIdle : 0); }

std::optional<Diagnosis> BlockScheduler::unfinished() const {
  if (streams_.empty()) {
    return std::nullopt;
  }
  const Entry& first = running_.empty() ? *streams_.begin()->second.front() : *running_.front();
  if (first.command.signals != 0) {
    return Diagnosis{"a step waits for one on another GPU"};
  }
  if (first.kernel() == nullptr) {
    return Diagnosis{"a copy has not finished"};
  }
  const std::uint64_t blocks = first.kernel()->grid.volume();
  return Diagnosis{fmt::format("{} has {} of its {} blocks still to finish", first.kernel()->kernel->name,
                               first.started ? first.running_blocks : blocks, blocks)};
}

}  // namespace systole
