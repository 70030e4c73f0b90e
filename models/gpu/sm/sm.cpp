#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/sm/outside_port.hpp>
#include <systole/sm/sm.hpp>
#include <systole/sm/sm_core.hpp>

namespace systole {
namespace {

struct SmCounter {
  std::string_view name;
  std::uint64_t (*read)(const sm::SmCore&);
};

template <auto... kPipes>
std::uint64_t pipe_cycles(const sm::SmCore& core) {
  return (core.counters().pipe_time[static_cast<std::size_t>(kPipes)] + ...) / SmConfig::kSchedulers >>
         sm::kPipeFraction;
}

/// From `issue_cycles` on, each is how long one part of the SM was in use, as a mean over its four quarters.
constexpr std::size_t kFirstUse = 3;
constexpr std::array<SmCounter, 11> kSmCounters{{
    {"blocks", [](const sm::SmCore& core) { return core.counters().blocks; }},
    {"warp_instructions", [](const sm::SmCore& core) { return core.counters().instructions; }},
    {"throttled_cycles", [](const sm::SmCore& core) { return core.throttled().count(); }},
    {"issue_cycles", [](const sm::SmCore& core) { return core.counters().slots / SmConfig::kSchedulers; }},
    {"float_cycles", pipe_cycles<ptx::Pipe::kFloat>},
    {"integer_cycles", pipe_cycles<ptx::Pipe::kInteger>},
    {"half_cycles", pipe_cycles<ptx::Pipe::kHalf>},
    {"double_cycles", pipe_cycles<ptx::Pipe::kDouble>},
    {"special_cycles", pipe_cycles<ptx::Pipe::kSpecial>},
    {"tensor_cycles", pipe_cycles<ptx::Pipe::kTensor, sm::kWgmmaPipe>},
    {"load_store_cycles", [](const sm::SmCore& core) { return core.pipe().passes(); }},
}};

SmConfig validated(const SmConfig& config, const char* name) {
  in_context(name, [&] { validate(config); });
  return config;
}

}  // namespace

void validate(const SmConfig& config) {
  require(config.architecture >= 80 && config.architecture <= 90, "architecture", "it must be from 80 to 90");
  require(config.warps >= 1 && config.warps <= 256, "warps", "it must be from 1 to 256");
  require(config.blocks >= 1, "blocks", "it must be at least 1");
  require(config.registers >= 1024, "registers", "it must be at least 1024");
  require(config.most_shared >= 1_KiB && config.most_shared <= 8_MiB, "most_shared", "it must be from 1 KiB to 8 MiB");
  require(config.l1_size >= config.most_shared && config.l1_size <= 1_GiB, "l1_size",
          "it includes shared memory, so it must be from the most of that to 1 GiB");
  require(std::min({config.float_lanes, config.integer_lanes, config.half_lanes, config.double_lanes,
                    config.special_lanes, config.tensor_rate, config.double_tensor_rate, config.wgmma_queue}) >= 1,
          "lanes", "every number of lanes, tensor rate and queue must be at least 1");
  require(config.mma_share >= 0.01 && config.mma_share <= 1, "mma_share", "it must be from 0.01 to 1");
  require(config.tensor_slowdown >= 0 && config.tensor_slowdown <= 10, "tensor_slowdown", "it must be from 0 to 10");
  require(config.requests >= 1 && config.requests <= 65536, "requests", "it must be from 1 to 65536");
  require(config.quantum >= 1_cycles && config.l1_latency >= 1_cycles, "quantum",
          "it and l1_latency must be at least 1");
  require(std::max({config.alu_latency, config.double_latency, config.special_latency, config.mma_latency,
                    config.wgmma_latency, config.branch_latency, config.barrier_latency, config.fence_latency,
                    config.shared_latency, config.l1_latency, config.tma_latency, config.cluster_latency,
                    config.block_latency, config.quantum}) <= 1'000'000_cycles,
          "latency", "none may be over a million cycles");
}

class Sm::Edges : public sm::SmCore::Shell {
 public:
  explicit Edges(Sm& sm) : sm_(sm) {}

  void show(State state, Cycles at) override { sm_.enter(state, std::max(at, sm_.clock().now())); }
  void show_warp(unsigned slot, State state, Cycles at) override {
    sm_.warp_probes_[slot]->set(std::max(at, sm_.clock().now()), static_cast<std::uint64_t>(state));
  }
  void wake_at(Cycles cycle) override { sm_.alarm().wake_at(cycle); }
  void send(sm::OutsideAccess access) override {
    sm_.alarm().wake_at(access.start);
    sm_.outside_->add(std::move(access));
  }
  void print(std::string_view text) override {
    if (sm_.print_) {
      sm_.print_(text);
    }
  }

 private:
  Sm& sm_;
};

Sm::Sm(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : ActiveUnit(name, "sm", config.clock, std::move(clock), config.port,
                 {State::kMemory, State::kBarrier, State::kPipeBusy, State::kDependency, State::kNoWarp}),
      config_(validated(config, this->name())),
      launch_(bank()),
      edges_(std::make_unique<Edges>(*this)),
      counted_before_reset_(kSmCounters.size()) {
  build_core();
  bank().computed(hal::gpu::kCompleted, [this](std::size_t) { return completed_; });
  bank().action(hal::gpu::kSubmit, [this](std::uint64_t, Cycles at) { submit(at); });
  for (std::size_t i = 0; i < kSmCounters.size(); ++i) {
    declare_counter(kSmCounters[i].name, [this, i] { return counted_before_reset_[i] + kSmCounters[i].read(*core_); });
  }
}

Sm::~Sm() = default;

void Sm::build_core() {
  core_ = std::make_unique<sm::SmCore>(config_, *edges_);
  outside_ = std::make_unique<sm::OutsidePort>(port(), config_.values);
  if (attach_) {
    attach_(*core_);
  }
  if (power_ != nullptr) {
    core_->share_power(*power_);
  }
}

void Sm::share_power(sm::PowerDomain& domain) {
  power_ = &domain;
  core_->share_power(domain);
}

void Sm::attach(DeviceMemory& device_memory, LinePath& path, unsigned index, unsigned count) {
  attach_ = [&, index, count](sm::SmCore& its) { its.attach(device_memory, path, index, count); };
  attach_(*core_);
}

std::uint64_t Sm::instructions() const { return core_->counters().instructions; }

ProbeSet& Sm::probes() {
  for (auto slot = static_cast<unsigned>(warp_probes_.size()); slot < config_.warps; ++slot) {
    warp_probes_.push_back(&declare_probe({fmt::format("warp{}", slot), ProbeKind::kState, 64, "warps"}));
  }
  return ActiveUnit::probes();
}

void Sm::submit(Cycles at) {
  if (stopped()) {
    return;
  }
  try {
    require(!own_grid_ && core_->empty(), "submit", "a kernel is still running");
    KernelLaunch launch = launch_.launch();
    validate(launch, config_, 1);
    own_grid_ = std::make_shared<sm::Grid>(std::move(launch), config_, launches_++);
  } catch (const InputError& error) {
    fail({error.what()});
    return;
  }
  own_clusters_started_ = 0;
  own_grid_->started = at;
  own_grid_->on_dependents_allowed = [](Cycles) {};
  own_grid_->on_block_ended = [this](const sm::Block& block, Cycles ended) {
    own_end_ = std::max(ended, core_->clock().cycle_of(block.stores_done));
    start_own_blocks(ended);
  };
  start_own_blocks(at);
  update_irq();
}

void Sm::start_own_blocks(Cycles at) {
  while (own_clusters_started_ < own_grid_->clusters() &&
         core_->room(own_grid_->needs) >= own_grid_->launch.cluster.volume()) {
    const auto cluster = std::make_shared<sm::Cluster>(own_grid_, own_clusters_started_++);
    for (sm::Block& block : cluster->blocks) {
      core_->add(block.share(), at);
    }
  }
}

/// All SMs of a chip stop at the same cycles. Alone, it must not pass the earliest answer that its socket could give.
Cycles Sm::slice_end(Cycles now) const {
  const std::uint64_t quantum = (attach_ ? config_.quantum : std::min(config_.quantum, config_.l1_latency)).count();
  return std::min(Cycles{(now.count() / quantum + 1) * quantum}, std::max(stop_, now + 1_cycles));
}

State Sm::step(Cycles now) {
  const auto due = outside_->advance(now, [&](sm::OutsideAccess access) {
    core_->post(core_->clock().tick_of(now), [this, its = std::move(access)] { its.done(core_->now(), its.data); });
  });
  if (const auto& error = port().error()) {
    failure_ = {now, fmt::format("{}: {}", outside_->place_of(error->command), error->text)};
  }
  try {
    core_->show_warps(!warp_probes_.empty() && warp_probes_.front()->watched());
    if (const auto next = failure_ ? std::nullopt : core_->run(now, slice_end(now))) {
      alarm().wake_at(std::max(*next, now + 1_cycles));
    }
  } catch (const sm::WarpFault& mistake) {
    failure_ = {slice_end(now) - 1_cycles, mistake.what()};
  }
  if (due) {
    alarm().wake_at(*due);
  }
  if (failure_ && failure_->first <= now) {
    fail({failure_->second});
  } else if (failure_) {
    alarm().wake_at(failure_->first);
  } else if (own_grid_ && core_->empty() && own_end_ <= now) {
    own_grid_.reset();
    ++completed_;
  } else if (own_grid_ && core_->empty()) {
    alarm().wake_at(own_end_);
  }
  return state();
}

void Sm::clear() {
  for (std::size_t i = 0; i < kSmCounters.size(); ++i) {
    counted_before_reset_[i] += kSmCounters[i].read(*core_);
  }
  for (const Probe* probe : warp_probes_) {
    probe->set(clock().now(), static_cast<std::uint64_t>(State::kIdle));
  }
  build_core();
  own_grid_.reset();
  failure_.reset();
  completed_ = 0;
}

std::uint64_t Sm::status() const { return !own_grid_ && core_->empty() ? hal::unit::kIdle | hal::unit::kRoom : 0; }

std::optional<Diagnosis> Sm::unfinished() const {
  return core_->empty() ? std::nullopt : std::optional(Diagnosis{core_->describe_waits()});
}

double Sm::load(const UnitRecord& record, Cycles end) const {
  std::uint64_t most = 0;
  for (const SmCounter& counter : std::span(kSmCounters).subspan(kFirstUse)) {
    most = std::max(most, record.counter(counter.name));
  }
  return std::min(1.0, static_cast<double>(most + record.counter("throttled_cycles")) / end.real());
}

}  // namespace systole
