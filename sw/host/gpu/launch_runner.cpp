#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/gpu/cluster/gpu_cluster.hpp>
#include <systole/host/gpu/launch_runner.hpp>
#include <systole/host/gpu/parameters.hpp>
#include <systole/host/gpu/peers.hpp>
#include <systole/host/host_port.hpp>

namespace systole {
namespace {

/// Of one jump. Each takes some of the host's memory.
constexpr std::size_t kMostPasses = 100'000;

}  // namespace

LaunchRunner::LaunchRunner(const Job& job, const BoundLaunch& launch, const GpuConfig& gpu, Platform& platform,
                           std::function<void(std::string)> fail)
    : job_(job),
      steps_(std::get<GpuLaunch>(job.launch)),
      launch_(launch),
      config_(gpu),
      cluster_(dynamic_cast<GpuCluster*>(&platform)),
      fail_(std::move(fail)) {
  for (unsigned rank = 0; rank < gpu.cluster.gpus(); ++rank) {
    gpus_.push_back(cluster_ != nullptr ? &cluster_->gpu(rank) : &dynamic_cast<GpuChip&>(platform));
    gpus_.back()->share_records(*gpus_.front());
    commands_.emplace_back(steps_.size());
  }
  for (const GpuStep& step : steps_) {
    if (rows_.empty() || !step.shares_row) {
      rows_.push_back({&step, std::vector<Tally>(gpus_.size())});
    }
    row_of_.push_back(rows_.size() - 1);
  }
}

void LaunchRunner::start(HostPort& host) {
  for (unsigned rank = 0; rank < gpus_.size(); ++rank) {
    const Address base = cluster_ != nullptr ? chip_address(config_.cluster.chip_of_rank[rank], 0) : 0;
    prepare_chip(job_, launch_, *gpus_[rank], host, base);
  }
  for (unsigned rank = 0; rank < gpus_.size(); ++rank) {
    queue_from(rank, 0);
  }
}

void LaunchRunner::queue_from(unsigned rank, std::size_t first) {
  std::map<unsigned, std::size_t> last_of_stream;
  for (std::size_t step = first; step < steps_.size(); ++step) {
    StreamCommand command = launch_.commands_of(rank)[step];
    // What lies before `first` has ended, or was jumped over.
    std::erase_if(command.after, [&](std::size_t earlier) { return earlier < first; });
    if (steps_[step].jump) {
      std::ranges::for_each(last_of_stream, [&](const auto& stream) { command.after.push_back(stream.second); });
    }
    for (std::size_t& earlier : command.after) {
      require(earlier < step, steps_[step].name, "it can only come after earlier steps");
      earlier = commands_[rank][earlier].back();
    }
    last_of_stream[command.stream] = step;
    queue(rank, step, std::move(command));
    if (steps_[step].jump) {
      return;
    }
  }
}

void LaunchRunner::queue(unsigned rank, std::size_t step, StreamCommand command) {
  const std::size_t pass = commands_[rank][step].size();
  std::vector<Run> awaited;
  for (const GpuStep::OnPeer& other : steps_[step].after_peers) {
    require(other.step < step, steps_[step].name, "it can only come after earlier steps");
    for (const unsigned peer : GpuRank::in(config_.cluster, rank).ranks_of(other.peer)) {
      awaited.emplace_back(peer, other.step, pass);
    }
  }
  command.signals = static_cast<unsigned>(awaited.size());
  // A loop's later passes may find in L2 what its first did not.
  command.likeness = command.likeness == 0 ? 0 : 2 * command.likeness + (pass > 0 ? 1 : 0);
  command.on_finished = [this, run = Run{rank, step, pass}](Cycles at) { finished(run, at); };
  const Waiter waiter{rank, commands_[rank][step].emplace_back(gpus_[rank]->submit(std::move(command)))};
  for (const Run& run : awaited) {
    const unsigned peer = std::get<0>(run);
    const std::vector<std::size_t>& passes = commands_[peer][std::get<1>(run)];
    if (pass < passes.size() && gpus_[peer]->outcome(passes[pass]).finished) {
      signal(peer, gpus_[peer]->outcome(passes[pass]).end, waiter);
    } else {
      waiters_.emplace(run, waiter);
    }
  }
}

void LaunchRunner::signal(unsigned from, Cycles at, const Waiter& waiter) {
  GpuChip& gpu = *gpus_[waiter.rank];
  const Cycles latency = cluster_ != nullptr ? cluster_->fabric().latency(from, waiter.rank) : Cycles{};
  gpu.signal(waiter.command, std::max(at + latency, gpu.clock().now()));
}

void LaunchRunner::finished(const Run& run, Cycles at) {
  const auto [rank, step, pass] = run;
  const std::size_t command = commands_[rank][step][pass];
  count(rank, step, gpus_[rank]->outcome(command));
  gpus_[rank]->drop_profile(command);
  steps_done_ = rank == 0 ? step + 1 : steps_done_;
  const auto [first, last] = waiters_.equal_range(run);
  for (auto waiter = first; waiter != last; ++waiter) {
    signal(rank, at, waiter->second);
  }
  waiters_.erase(first, last);
  if (steps_[step].jump) {
    jump(rank, step);
  }
}

void LaunchRunner::jump(unsigned rank, std::size_t step) {
  const GpuStep::Jump& jump = *steps_[step].jump;
  std::optional<std::byte> holds = std::byte{0};
  if (jump.condition) {
    holds = gpus_[rank]->byte_at(buffer_named(job_.buffers, jump.condition->buffer).address + jump.condition->offset);
  }
  if (!holds) {
    fail_(fmt::format("{}: its condition depends on values that a timing-only run does not have; drop --timing-only",
                      steps_[step].name));
  } else if (commands_[rank][step].size() > kMostPasses) {
    fail_(fmt::format("{}: the loop seems never to end; a GPU's may have {} passes in all", steps_[step].name,
                      kMostPasses));
  } else {
    queue_from(rank, *holds != std::byte{0} ? step + 1 : jump.target);
  }
}

void LaunchRunner::count(unsigned rank, std::size_t step, const CommandOutcome& outcome) {
  const auto& work = launch_.commands_of(rank)[step].work;
  Tally& tally = rows_[row_of_[step]].by_rank[rank];
  tally.start = tally.ran ? std::min(tally.start, outcome.start) : outcome.start;
  tally.cycles += outcome.end - std::max(outcome.ready, tally.end);
  tally.end = outcome.end;
  tally.ran = true;
  tally.worked = tally.worked || !std::holds_alternative<NoWork>(work);
  tally.planned_flops += steps_[step].flops;
  const auto* kernel = std::get_if<KernelLaunch>(&work);
  if (!std::holds_alternative<NoWork>(work)) {
    tally.passes.push_back({outcome.ready, outcome.start, outcome.end, kernel != nullptr});
  }
  if (kernel == nullptr) {
    return;
  }
  tally.tensor_flops += outcome.profile.tensor_flops;
  tally.tensor_cycles += outcome.profile.tensor_cycles;
  const auto blocks = static_cast<double>(kernel->grid.volume());
  const auto instructions = static_cast<double>(std::max<std::uint64_t>(outcome.profile.instructions, 1));
  tally.blocks += blocks;
  tally.simulated_blocks += blocks * outcome.simulated_blocks;
  tally.work += instructions;
  tally.simulated_work += instructions * outcome.simulated_work;
  tally.reused += outcome.reused ? 1 : 0;
  if (tally.longest == nullptr || outcome.end - outcome.start > tally.of_longest.end - tally.of_longest.start) {
    tally.longest = kernel;
    tally.of_longest = outcome;
  }
}

}  // namespace systole
