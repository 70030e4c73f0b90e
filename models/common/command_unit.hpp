#pragma once

#include <deque>
#include <span>
#include <systole/common/active_unit.hpp>
#include <systole/common/command.hpp>
#include <systole/common/semaphore_interface.hpp>
#include <vector>

namespace systole {

/// A unit with a bounded queue of commands, which start and finish in order and may overlap in between.
class CommandUnit : public ActiveUnit {
 public:
  SemaphorePort semaphores;  ///< Needed only by commands that wait or signal.

  /// The observer must outlive the simulation.
  void observe(CommandObserver& observer) { observers_.push_back(&observer); }

  std::optional<Diagnosis> unfinished() const override;

 protected:
  struct QueueConfig {
    unsigned depth;
    std::span<const hal::Register> fields;  ///< The descriptor's registers.
  };

  CommandUnit(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency, SharedClock clock,
              const PortConfig& port_config, const QueueConfig& queue, std::initializer_list<State> stalls);

  /// Fills in what the command reads and writes, or says what is wrong with its descriptor.
  virtual std::optional<std::string> decode(Command& command) const = 0;

  /// Whether `next` must wait for `running` to finish. By default, when one writes what the other touches.
  virtual bool depends(const Command& next, const Command& running) const;

  /// As ActiveUnit::step.
  virtual State work(Cycles now) = 0;
  virtual void drop_work() = 0;

  /// Starts the next command, if it can start. The record stays in place until it finishes.
  const Command* take(Cycles now);

  /// Why take() last gave nothing: idle, semaphore or hazard.
  State blocked() const { return blocked_; }

  /// Sets `held` in a running command.
  void hold(std::uint64_t id) { commands_[id - commands_.front().id].held = true; }

  /// Finishes the oldest command.
  void finish(Cycles now);

 private:
  State step(Cycles now) final;
  void clear() final;
  std::uint64_t status() const final;
  void status_read() const final;

  std::uint64_t polled(std::uint64_t value) const;
  void submit(Cycles at);
  std::optional<std::string> check_semaphores(const hal::Sync& sync) const;
  const hal::SemaphoreCount* unmet_wait(const Command& command) const;
  void fail_command(std::uint64_t id, const std::string& text, const std::optional<StridedRange>& range = {});

  struct Header {
    std::uint64_t site = 0;
    std::array<std::uint64_t, hal::kMostWaits> waits{};
    std::array<std::uint64_t, hal::kMostSignals> signals{};
  };

  unsigned depth_;
  Header header_;
  std::array<std::uint64_t, hal::queue::kDescriptorWords> descriptor_{};
  std::deque<Command> commands_;  ///< The running ones first.
  std::size_t running_ = 0;
  std::uint64_t next_id_ = 0;
  std::uint64_t completed_ = 0;
  std::uint64_t completed_at_reset_ = 0;
  State blocked_ = State::kIdle;
  std::vector<CommandObserver*> observers_;
  Probe& depth_probe_;
};

}  // namespace systole
