// Blocks coming and going, and time. The schedulers are in sm_issue.cpp.
#include <algorithm>
#include <systole/sm/sm_core.hpp>
#include <utility>

namespace systole::sm {
namespace {

/// How often the clock follows the power drawn.
constexpr Tick kEpoch = 2048;

}  // namespace

SmCore::SmCore(const SmConfig& config, Shell& shell)
    : config_(config), shell_(shell), pipe_(config_, clock_), copy_engine_(*this), slots_taken_(config.warps) {}

void SmCore::attach(DeviceMemory& memory, LinePath& path, unsigned index, unsigned count) {
  memory_ = &memory;
  index_ = index;
  count_ = count;
  pipe_.attach(path, index);
}

unsigned SmCore::warp_room(const Scheduler& scheduler, const BlockNeeds& needs) const {
  return (config_.registers / SmConfig::kSchedulers - scheduler.registers) / needs.warp_registers();
}

unsigned SmCore::room(const BlockNeeds& needs) const {
  const std::uint64_t by_shared = (config_.most_shared - shared_taken_).count() / needs.allocated_shared().count();
  if (by_shared == 0 || blocks_.size() == config_.blocks) {
    return 0;
  }
  unsigned by_registers = 0;
  unsigned by_slots = config_.warps;
  for (const Scheduler& scheduler : schedulers_) {
    by_registers += warp_room(scheduler, needs);
    by_slots -= static_cast<unsigned>(scheduler.warps.size());
  }
  return static_cast<unsigned>(std::min<std::uint64_t>(
      {by_shared, config_.blocks - blocks_.size(), std::min(by_registers, by_slots) / needs.warps()}));
}

void SmCore::add(std::shared_ptr<Block> block, Cycles at) {
  const Grid& grid = block->grid;
  const Tick given = std::max(clock_.tick_of(at), now_);
  if (blocks_.empty()) {
    idle_lag_ += lag(given) - lag(now_);
    now_ = given;
  }
  if (newest_grid_ < grid.serial) {
    newest_grid_ = grid.serial;
    pipe_.carve_out(shared_taken_ + grid.needs.allocated_shared() * grid.occupancy.blocks_per_sm);
  }
  block->core = this;
  block->given = clock_.cycle_of(given);
  shared_taken_ += grid.needs.allocated_shared();
  for (Warp& warp : block->warps) {
    auto* emptiest = std::ranges::min_element(schedulers_, {}, [&](const Scheduler& scheduler) {
      return std::pair(warp_room(scheduler, grid.needs) == 0, scheduler.warps.size());
    });
    warp.seat = static_cast<std::uint16_t>(emptiest->warps.size());
    emptiest->warps.push_back(&warp);
    emptiest->seats.emplace_back();
    emptiest->registers += grid.needs.warp_registers();
    warp.scheduler = static_cast<std::uint8_t>(emptiest - schedulers_.begin());
    const auto slot = std::find(slots_taken_.begin(), slots_taken_.end(), false);
    *slot = true;
    warp.slot = static_cast<unsigned>(slot - slots_taken_.begin());
  }
  post(given + config_.block_latency.count(), [this, &its = *block] { start(its); });
  shell_.wake_at(clock_.cycle_of(given + config_.block_latency.count()));
  blocks_.push_back(std::move(block));
  ++counters_.blocks;
  if (state_ == State::kIdle) {
    show_state();
  }
}

void SmCore::start(Block& block) {
  for (Warp& warp : block.warps) {
    ++running_warps_;
    warp.issued = now_;
    warp.started = clock_.cycle_of(now_);
    resume(warp, {now_, Stall::kDependency});
  }
}

void SmCore::end_warp(Warp& warp) {
  --running_warps_;
  warp.block.grid.profile.warp_cycles += (clock_.cycle_of(now_ + 1) - warp.started).count();
  if (--warp.block.live_warps == 0) {
    ++warp.block.transfers;
    end_transfer(warp.block);
  }
}

void SmCore::end_transfer(Block& block) {
  if (--block.transfers == 0 && block.live_warps == 0) {
    post(now_ + 1, [this, &block] { retire(block); });
  }
}

void SmCore::retire(Block& block) {
  const auto found = std::ranges::find(blocks_, &block, &std::shared_ptr<Block>::get);
  const std::shared_ptr<Block> kept = std::move(*found);
  blocks_.erase(found);
  Grid& grid = block.grid;
  shared_taken_ -= grid.needs.allocated_shared();
  for (Warp& warp : block.warps) {
    Scheduler& scheduler = schedulers_[warp.scheduler];
    scheduler.warps.back()->seat = warp.seat;
    scheduler.warps[warp.seat] = scheduler.warps.back();
    scheduler.seats[warp.seat] = scheduler.seats.back();
    scheduler.warps.pop_back();
    scheduler.seats.pop_back();
    scheduler.last = 0;
    scheduler.registers -= grid.needs.warp_registers();
    slots_taken_[warp.slot] = false;
    block.stores_done = std::max({block.stores_done, warp.stores.all_done().value_or(0),
                                  warp.groups_of(ptx::Queue::kBulkCopies).all_done().value_or(0)});
  }
  block.ended = true;
  if (blocks_.empty()) {
    events_.clear();
  }
  if (!std::exchange(block.allows_dependents, true)) {
    grid.on_dependents_allowed(clock_.cycle_of(now_));
  }
  grid.on_block_ended(block, clock_.cycle_of(now_));
}

void SmCore::post(Tick tick, std::function<void()> action) {
  events_.push_back({std::max(tick, now_), event_serial_++, std::move(action)});
  std::push_heap(events_.begin(), events_.end());
}

void SmCore::post_at(Cycles cycle, std::function<void()> action) {
  post(clock_.tick_of(cycle), std::move(action));
  shell_.wake_at(cycle);
}

void SmCore::release(Block& block, Wait wait, std::uint32_t key, Readiness from) {
  for (Warp& warp : block.warps) {
    if (warp.release(wait, key)) {
      resume(warp, from);
    }
  }
}

void SmCore::release_grid(const Grid& grid) {
  for (const std::shared_ptr<Block>& block : blocks_) {
    if (&block->grid == &grid) {
      post_at(*grid.prerequisite_ended, [this, block] { release(*block, Wait::kGrid, 0, {now_, Stall::kBarrier}); });
    }
  }
}

void SmCore::govern(Cycles now) {
  const Tick tick = std::max(now_, clock_.tick_of(now));
  if (config_.tensor_slowdown == 0 || tick < epoch_start_ + kEpoch || blocks_.empty()) {
    return;
  }
  const std::uint64_t tensor_time =
      counters_.pipe_time[kWgmmaPipe] +
      static_cast<std::uint64_t>(
          static_cast<double>(counters_.pipe_time[static_cast<std::size_t>(ptx::Pipe::kTensor)]) * config_.mma_share);
  double activity = static_cast<double>(tensor_time - epoch_tensor_time_) /
                    static_cast<double>((tick - epoch_start_) * SmConfig::kSchedulers << kPipeFraction);
  if (power_ != nullptr) {
    power_->report(index_, activity, clock_.cycle_of(tick + 2 * kEpoch));
    activity = power_->mean_draw(now);
  }
  const bool hot = now >= blocks_.front()->grid.started + config_.power_onset;
  clock_.change(tick, 1 + (hot ? config_.tensor_slowdown * activity : 0));
  now_ = epoch_start_ = tick;
  epoch_tensor_time_ = tensor_time;
}

}  // namespace systole::sm
