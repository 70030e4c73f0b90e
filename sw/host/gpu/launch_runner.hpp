#pragma once

#include <functional>
#include <map>
#include <systole/host/gpu/binding.hpp>
#include <tuple>
#include <vector>

namespace systole {

class GpuCluster;
class Platform;

/// Takes each GPU of a platform through a launch. It queues the steps up to the next jump, and leaves their order to
/// the chip's streams. A step that waits for one on another GPU learns of its end a link's latency later.
class LaunchRunner {
 public:
  /// One kernel or copy.
  struct Pass {
    Cycles ready;
    Cycles start;
    Cycles end;
    bool kernel;
  };

  /// What one GPU did for a row of the report, in all its passes.
  struct Tally {
    bool ran = false;
    bool worked = false;  ///< Some step of it was a kernel or a copy.
    Cycles cycles;        ///< In which any of its steps was ready or running.
    Cycles start;
    Cycles end;
    std::uint64_t planned_flops = 0;  ///< As the steps count them: of all GPUs.
    std::uint64_t tensor_flops = 0;
    double tensor_cycles = 0;
    std::vector<Pass> passes{};

    const KernelLaunch* longest = nullptr;
    CommandOutcome of_longest{};
    double blocks = 0;
    double simulated_blocks = 0;
    double work = 0;
    double simulated_work = 0;
    std::uint64_t reused = 0;  ///< Launches.
  };

  struct Row {
    const GpuStep* first;
    std::vector<Tally> by_rank;
  };

  /// `fail` must end the run.
  LaunchRunner(const Job& job, const BoundLaunch& launch, const GpuConfig& gpu, Platform& platform,
               std::function<void(std::string)> fail);

  /// By rank.
  const std::vector<GpuChip*>& gpus() const { return gpus_; }

  /// Declares the buffers, fills the globals and queues the first steps.
  void start(HostPort& host);

  const std::vector<Row>& rows() const { return rows_; }

  /// The latest that rank 0 has finished, counting from 1.
  std::size_t steps_done() const { return steps_done_; }

 private:
  /// A rank, a step, and which pass of it.
  using Run = std::tuple<unsigned, std::size_t, std::size_t>;

  struct Waiter {
    unsigned rank;
    std::size_t command;
  };

  void queue_from(unsigned rank, std::size_t first);
  void queue(unsigned rank, std::size_t step, StreamCommand command);
  void finished(const Run& run, Cycles at);
  void count(unsigned rank, std::size_t step, const CommandOutcome& outcome);
  void jump(unsigned rank, std::size_t step);
  void signal(unsigned from, Cycles at, const Waiter& waiter);

  const Job& job_;
  const GpuLaunch& steps_;
  const BoundLaunch& launch_;
  const GpuConfig& config_;
  GpuCluster* cluster_;
  std::function<void(std::string)> fail_;
  std::vector<GpuChip*> gpus_;
  std::vector<std::vector<std::vector<std::size_t>>> commands_;  ///< The chip's numbers, by rank, step and pass.
  std::multimap<Run, Waiter> waiters_;
  std::vector<std::size_t> row_of_;  ///< By step.
  std::vector<Row> rows_;
  std::size_t steps_done_ = 0;
};

}  // namespace systole
