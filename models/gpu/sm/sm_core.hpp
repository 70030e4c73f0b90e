#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <systole/sm/copy_engine.hpp>
#include <systole/sm/grid.hpp>
#include <systole/sm/memory_pipe.hpp>
#include <systole/sm/outside_access.hpp>
#include <systole/sm/power_domain.hpp>
#include <vector>

namespace systole::sm {

/// A guest's mistake, with its block, warp and line.
class WarpFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An SM without its edges: blocks, four schedulers and their pipes. An instruction's values are worked out when it
/// issues, and so is the tick at which its results count as ready.
class SmCore {
 public:
  /// The module around it.
  class Shell {
   public:
    virtual ~Shell() = default;
    virtual void show(State state, Cycles at) = 0;
    virtual void show_warp(unsigned slot, State state, Cycles at) = 0;
    virtual void wake_at(Cycles cycle) = 0;
    virtual void send(OutsideAccess access) = 0;
    virtual void print(std::string_view text) = 0;
  };

  struct Counters {
    std::uint64_t blocks = 0;
    std::uint64_t instructions = 0;
    std::uint64_t slots = 0;
    std::array<std::uint64_t, kGates> pipe_time{};  ///< Of all four schedulers, in parts of a tick.
  };

  SmCore(const SmConfig& config, Shell& shell);

  /// Puts it behind an L2, as one of `count` SMs.
  void attach(DeviceMemory& memory, LinePath& path, unsigned index, unsigned count);
  void share_power(PowerDomain& domain) { power_ = &domain; }
  void show_warps(bool wanted) { shows_warps_ = wanted; }

  /// How many more such blocks it could hold.
  unsigned room(const BlockNeeds& needs) const;
  void add(std::shared_ptr<Block> block, Cycles at);
  bool empty() const { return blocks_.empty(); }

  /// Runs from `now` up to `end`, and says when it next has something to do. Throws WarpFault.
  std::optional<Cycles> run(Cycles now, Cycles end);

  /// What its warps wait for, a line each.
  std::string describe_waits() const;

  const Counters& counters() const { return counters_; }
  Cycles throttled() const { return lag(now_) - idle_lag_; }

  // What instructions use.
  const SmConfig& config() const { return config_; }
  const SmClock& clock() const { return clock_; }
  Shell& shell() const { return shell_; }
  DeviceMemory* memory() const { return memory_; }
  MemoryPipe& pipe() { return pipe_; }
  const MemoryPipe& pipe() const { return pipe_; }
  CopyEngine& copy_engine() { return copy_engine_; }
  unsigned index() const { return index_; }
  unsigned count() const { return count_; }
  unsigned neighbours() const { return static_cast<unsigned>(blocks_.size() - 1); }
  Tick now() const { return now_; }
  Tick slice_end() const { return slice_end_; }

  /// Does something in that tick or, if it is past, at once. Another SM, or the shell, must use post_at().
  void post(Tick tick, std::function<void()> action);
  void post_at(Cycles cycle, std::function<void()> action);

  /// Lets a warp go on, some of whose lanes have been released or whose data has come.
  void resume(Warp& warp, Readiness from);

  /// Releases the lanes of a block that wait for this.
  void release(Block& block, Wait wait, std::uint32_t key, Readiness from);
  void release_grid(const Grid& grid);

  /// Queues a wgmma at the warp's tensor core, and says when it leaves it.
  Tick queue_product(const Warp& warp, const Step& step);

  /// The block ends once its warps and its transfers have.
  void end_warp(Warp& warp);
  void end_transfer(Block& block);

  /// Like "block (1, 0, 0), warp 2, at kernel.ptx:57 (bar.sync 0;)".
  static std::string place_of(const Warp& warp, std::uint32_t pc);

 private:
  /// What a scheduler looks at to choose a warp. They lie together, since it reads them all at every stall.
  struct Seat {
    Readiness ready{kNever, Stall::kBarrier};
    std::uint8_t pipe = 0;
  };

  struct Scheduler {
    Tick next = kNever;  ///< Nothing can issue before this.
    Tick free = 0;
    Stall cause = Stall::kBarrier;
    std::size_t last = 0;  ///< The seat that issued last.
    std::vector<Seat> seats;
    std::vector<Warp*> warps;
    std::array<std::uint64_t, kGates> gates{};
    unsigned registers = 0;
  };

  struct Event {
    Tick tick;
    std::uint64_t serial;
    std::function<void()> action;

    bool operator<(const Event& other) const { return tick != other.tick ? tick > other.tick : serial > other.serial; }
  };

  Cycles lag(Tick tick) const { return clock_.cycle_of(tick) - Cycles{tick}; }
  unsigned warp_room(const Scheduler& scheduler, const BlockNeeds& needs) const;
  void start(Block& block);
  void retire(Block& block);
  void govern(Cycles now);
  void fetch_ahead();
  Tick next_tick() const;
  void show_state();
  Warp* pick(Scheduler& scheduler) const;
  void issue(Scheduler& scheduler, Warp& warp);
  void account_stalls(Warp& warp) const;
  void execute(Warp& warp, const Step& step, Readiness result);
  void perform_action(Warp& warp, const Step& step, Readiness result);
  void prepare(Warp& warp);
  void show_warp(const Warp& warp, Readiness ready) const;

  const SmConfig config_;
  Shell& shell_;
  DeviceMemory* memory_ = nullptr;
  unsigned index_ = 0;
  unsigned count_ = 1;
  bool shows_warps_ = false;

  SmClock clock_;
  Tick now_ = 0;
  Tick slice_end_ = 0;
  Tick busy_until_ = 0;
  State state_ = State::kIdle;
  std::array<Scheduler, SmConfig::kSchedulers> schedulers_;
  Warp* executing_ = nullptr;
  bool used_load_store_ = false;
  std::vector<Event> events_;  ///< A heap.
  std::uint64_t event_serial_ = 0;
  MemoryPipe pipe_;
  CopyEngine copy_engine_;

  std::vector<std::shared_ptr<Block>> blocks_;
  std::vector<bool> slots_taken_;
  Bytes shared_taken_;
  unsigned running_warps_ = 0;
  std::optional<std::uint64_t> newest_grid_;

  std::uint64_t issued_before_slice_ = 0;
  PowerDomain* power_ = nullptr;
  Tick epoch_start_ = 0;
  std::uint64_t epoch_tensor_time_ = 0;
  Cycles idle_lag_;
  Counters counters_;
};

}  // namespace systole::sm
