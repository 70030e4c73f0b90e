// The schedulers: which warp issues when, and what it then waits for.
#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <systole/sm/perform.hpp>
#include <utility>

namespace systole::sm {
namespace {

constexpr auto kLoadStorePipe = static_cast<std::uint8_t>(ptx::Pipe::kLoadStore);
constexpr auto kTensorPipe = static_cast<std::uint8_t>(ptx::Pipe::kTensor);

/// A load, since CPUs drop prefetches that come in bursts.
void touch(const volatile std::byte* byte) { static_cast<void>(*byte == std::byte{}); }

State state_of(Stall stall) { return KernelProfile::kStalls[static_cast<std::size_t>(stall)]; }

/// Which lanes of a Compute's results will have no value.
Unknown unknown_result(const Warp& warp, const Step& step, LaneMask lanes) {
  Unknown found;
  if ((warp.unknown_inputs.lanes & warp.active) == 0) {
    return found;
  }
  found = {step.mixes_lanes ? lanes : warp.unknown_inputs.lanes & lanes, warp.unknown_inputs.origin};
  found.lanes |= step.guarded ? warp.unknown_of(*step.instruction->guard).lanes & warp.active : 0;
  return found;
}

[[gnu::always_inline]] inline void write_back(Warp& warp, const Step& step, LaneMask lanes, Readiness result,
                                              Unknown unknown) {
  if (lanes == warp.alive) {
    for (const std::uint32_t index : step.written()) {
      warp.scoreboard[index] = {result, unknown};
    }
    return;
  }
  for (const std::uint32_t index : step.written()) {
    RegisterState& its = warp.scoreboard[index];
    its.ready = std::max(its.ready, result);
    its.unknown.lanes &= ~lanes;
    its.unknown.add(unknown.lanes, unknown.origin);
  }
}

void look_at_operands(Warp& warp, const Step& step) {
  Readiness latest;
  Unknown unknown;
  for (const std::uint32_t index : step.read()) {
    const RegisterState& its = warp.scoreboard[index];
    latest = latest < its.ready ? its.ready : latest;
    unknown.lanes |= its.unknown.lanes;
    unknown.origin = its.unknown.lanes != 0 ? its.unknown.origin : unknown.origin;
  }
  if (warp.loads_out != 0) {
    // Data that comes through the socket must not land on a later result.
    for (const std::uint32_t index : step.written()) {
      latest = warp.scoreboard[index].ready.tick() >= kNever ? warp.scoreboard[index].ready : latest;
    }
  }
  warp.operands = latest;
  warp.unknown_inputs = unknown;
}

}  // namespace

Tick SmCore::next_tick() const {
  return std::min({schedulers_[0].next, schedulers_[1].next, schedulers_[2].next, schedulers_[3].next,
                   events_.empty() ? kNever : events_.front().tick});
}

/// The other SMs have pushed this one's registers out of the host's cache. To ask for them together is several times
/// faster than to miss them one by one.
void SmCore::fetch_ahead() {
  boost::container::small_vector<const Warp*, 64> due;
  for (const Scheduler& scheduler : schedulers_) {
    for (std::size_t i = 0; i < scheduler.seats.size(); ++i) {
      if (scheduler.seats[i].ready.tick() < slice_end_) {
        const auto* state = reinterpret_cast<const std::byte*>(due.emplace_back(scheduler.warps[i]));
        for (std::size_t offset = 0; offset < 192; offset += 64) {
          touch(state + offset);
        }
      }
    }
  }
  const std::uint64_t issued = counters_.instructions - std::exchange(issued_before_slice_, counters_.instructions);
  for (const Warp* warp : std::span(due.data(), due.size() <= 24 ? due.size() : 0)) {
    const TimedCode& code = *warp->code;
    const std::size_t count = 6 + 5 * issued / (4 * due.size());
    for (const std::uint32_t offset : code.scoreboard_lines(warp->pc, count)) {
      touch(reinterpret_cast<const std::byte*>(warp->scoreboard.data()) + offset);
    }
    for (const std::uint32_t offset : code.file_lines(warp->pc, count)) {
      touch(warp->lanes.files[0] + offset);
    }
  }
}

std::optional<Cycles> SmCore::run(Cycles now, Cycles end) {
  govern(now);
  if (const Tick before = std::exchange(slice_end_, clock_.tick_of(end)); before != slice_end_) {
    fetch_ahead();
  }
  Tick next = next_tick();
  for (; next < slice_end_; next = next_tick()) {
    now_ = std::max(now_, next);
    while (!events_.empty() && events_.front().tick <= now_) {
      std::pop_heap(events_.begin(), events_.end());
      const std::function<void()> action = std::move(events_.back().action);
      events_.pop_back();
      action();
    }
    for (Scheduler& scheduler : schedulers_) {
      if (Warp* warp = scheduler.next <= now_ ? pick(scheduler) : nullptr) {
        issue(scheduler, *warp);
      }
    }
    // The gates close only now, so that no scheduler gets ahead of the others at a unit that they share.
    if (std::exchange(used_load_store_, false)) {
      for (Scheduler& scheduler : schedulers_) {
        scheduler.gates[kLoadStorePipe] = pipe_.shared_gate() << kPipeFraction;
        scheduler.gates[kGlobalPipe] = pipe_.global_gate() << kPipeFraction;
      }
    }
    if (state_ != State::kBusy || busy_until_ <= now_) {
      show_state();
    }
  }
  return next >= kNever ? std::nullopt : std::optional(clock_.cycle_of(next));
}

void SmCore::show_state() {
  State state = blocks_.empty() ? State::kIdle : State::kNoWarp;
  if (busy_until_ > now_) {
    state = State::kBusy;
  } else if (running_warps_ != 0) {
    // The cause is that of the warp which will issue first. If that is not known, memory comes before barriers.
    state = state_of(std::ranges::min_element(schedulers_, std::less{}, [](const Scheduler& scheduler) {
                       return Readiness(scheduler.next, scheduler.cause);
                     })->cause);
  }
  if (state != state_) {
    state_ = state;
    shell_.show(state, clock_.cycle_of(now_));
  }
}

/// A warp keeps its scheduler until it stalls. Then the next in turn that can issue gets it.
[[gnu::always_inline]] inline Warp* SmCore::pick(Scheduler& scheduler) const {
  const std::size_t count = scheduler.seats.size();
  const Readiness due(now_ + 1, Stall::kMemory);
  Readiness soonest(kNever, Stall::kBarrier);
  const auto after = [count](std::size_t index) { return index + 1 >= count ? 0 : index + 1; };
  std::size_t index = scheduler.free == now_ ? scheduler.last : after(scheduler.last);
  for (std::size_t tried = 0; tried < count; ++tried, index = after(index)) {
    const Seat& seat = scheduler.seats[index];
    const Readiness ready = std::max(seat.ready, Readiness(scheduler.gates[seat.pipe] >> kPipeFraction, Stall::kPipe));
    if (ready < due) {
      scheduler.last = index;
      return scheduler.warps[index];
    }
    soonest = std::min(soonest, ready);
  }
  scheduler.next = soonest.tick();
  scheduler.cause = soonest.cause();
  return nullptr;
}

void SmCore::account_stalls(Warp& warp) const {
  auto& sites = warp.block.grid.profile.sites;
  const Tick held = std::clamp(warp.held.tick(), warp.issued, now_);
  const Tick supplied = std::clamp(warp.operands.tick(), held, now_);
  sites[warp.held_by].stalls[static_cast<std::size_t>(warp.held.cause())] += held - warp.issued;
  sites[warp.pc].stalls[static_cast<std::size_t>(warp.operands.cause())] += supplied - held;
  sites[warp.pc].stalls[static_cast<std::size_t>(Stall::kPipe)] += now_ - supplied;
}

[[gnu::always_inline]] inline void SmCore::execute(Warp& warp, const Step& step, Readiness result) {
  if (step.perform != nullptr) {
    perform_action(warp, step, result);
    return;
  }
  const LaneMask lanes = step.guarded ? warp.enabled(*step.instruction) : warp.active;
  const Unknown unknown = unknown_result(warp, step, lanes);
  if ((lanes & ~unknown.lanes) != 0) {
    warp.lanes.active = lanes;
    try {
      step.instruction->execute(*step.instruction, warp.lanes);
    } catch (const ptx::Fault& fault) {
      throw WarpFault(place_of(warp, warp.pc) + ": " + fault.what());
    }
  }
  write_back(warp, step, lanes, result, unknown);
  ++warp.pc;
}

void SmCore::perform_action(Warp& warp, const Step& step, Readiness result) {
  const ptx::Instruction& instruction = *step.instruction;
  const std::uint32_t pc = warp.pc;
  try {
    Issue its{*this, warp, instruction, step, warp.active, now_, result, pc + 1};
    if (step.guarded) {
      its.require_known(*instruction.guard, "whether it is executed");
      its.lanes = warp.enabled(instruction);
    }
    if (its.lanes != 0) {
      Warp* outer = std::exchange(executing_, &warp);
      const std::uint64_t missed = its.profile().l2_misses;
      step.perform(its);
      warp.block.tally[kSectorsMissed] += its.profile().l2_misses - missed;
      executing_ = outer;
      write_back(warp, step, its.lanes, its.result, its.unknown);
      for_each_lane(its.known_outputs,
                    [&](unsigned output) { warp.scoreboard[step.written()[output]].unknown.lanes &= ~its.lanes; });
    }
    warp.pc = its.next;
  } catch (const ptx::Fault& fault) {
    throw WarpFault(place_of(warp, pc) + ": " + fault.what());
  }
}

void SmCore::issue(Scheduler& scheduler, Warp& warp) {
  const Step& step = warp.steps[warp.pc];
  KernelProfile& profile = warp.block.grid.profile;
  if (now_ > warp.issued) {
    account_stalls(warp);
  }
  ++profile.sites[warp.pc].issued;
  ++profile.instructions;
  profile.thread_instructions += warp.active == ptx::kAllLanes ? ptx::kLanes : count_lanes(warp.active);
  ++warp.block.tally[kInstructions];
  ++counters_.instructions;
  counters_.slots += step.slots;
  counters_.pipe_time[step.pipe] += step.interval;

  warp.issued = scheduler.next = scheduler.free = now_ + step.slots;
  busy_until_ = std::max(busy_until_, warp.issued);
  std::uint64_t& gate = scheduler.gates[step.pipe];
  gate = std::max(gate, now_ << kPipeFraction) + step.interval;
  Readiness result(now_ + step.latency, Stall::kDependency);
  if (step.pipe == kLoadStorePipe || step.pipe == kGlobalPipe) {
    used_load_store_ = true;
    if (step.perform == nullptr) {
      result = {pipe_.pass(now_, step.instruction->cost.count) + step.latency, Stall::kMemory};
    }
  } else if (step.pipe == kTensorPipe || step.pipe == kWgmmaPipe) {
    const std::uint64_t flops = 2 * std::uint64_t{step.instruction->product.multiply_adds};
    profile.tensor_flops += flops;
    profile.tensor_cycles += step.nominal_cycles;
    warp.block.tally[kTensorFlops] += flops;
  }
  if (shows_warps_) {
    shell_.show_warp(warp.slot, State::kBusy, clock_.cycle_of(now_));
  }
  warp.held_by = warp.pc;
  execute(warp, step, result);
  prepare(warp);
}

Tick SmCore::queue_product(const Warp& warp, const Step& step) {
  auto& gates = schedulers_[warp.scheduler].gates;
  const std::uint64_t end = gates[kTensorPipe] = std::max(gates[kTensorPipe], now_ << kPipeFraction) + step.interval;
  gates[kWgmmaPipe] = end - std::min(end, std::uint64_t{step.interval} * config_.wgmma_queue);
  return end >> kPipeFraction;
}

void SmCore::prepare(Warp& warp) {
  Seat& seat = schedulers_[warp.scheduler].seats[warp.seat];
  for (;;) {
    if (warp.active == 0 || warp.pc >= warp.meeting_pc) {
      warp.select();
    }
    if (warp.active == 0) {
      seat.ready = {kNever, warp.alive == 0 ? Stall::kBarrier : warp.held.cause()};
      break;
    }
    const Step& step = warp.steps[warp.pc];
    if (step.gathers && warp.active != warp.alive && !gather(warp, *step.instruction)) {
      continue;
    }
    look_at_operands(warp, step);
    if (step.slots != 0 || warp.operands.tick() >= kNever) {
      seat = {std::max(warp.operands, warp.held), step.pipe};
      break;
    }
    execute(warp, step, warp.operands);
  }
  if (shows_warps_) {
    show_warp(warp, seat.ready);
  }
}

void SmCore::resume(Warp& warp, Readiness from) {
  warp.held = from;
  if (&warp != executing_) {
    prepare(warp);
    Scheduler& scheduler = schedulers_[warp.scheduler];
    const Readiness ready = scheduler.seats[warp.seat].ready;
    if (const Tick next = std::max({ready.tick(), scheduler.free, now_}); next < scheduler.next) {
      scheduler.next = next;
      scheduler.cause = ready.cause();
    }
  }
}

/// A probe cannot be set for the past, so this shows what the warp is going to wait for.
void SmCore::show_warp(const Warp& warp, Readiness ready) const {
  const Tick from = std::max(warp.issued, now_);
  if (warp.alive == 0 || ready.tick() > from) {
    shell_.show_warp(warp.slot, warp.alive == 0 ? State::kIdle : state_of(ready.cause()), clock_.cycle_of(from));
  }
  if (ready.tick() < kNever) {
    shell_.show_warp(warp.slot, State::kPipeBusy, clock_.cycle_of(std::max(from, ready.tick())));
  }
}

}  // namespace systole::sm
