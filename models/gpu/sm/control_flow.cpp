#include <fmt/core.h>

#include <algorithm>
#include <systole/sm/exchanges.hpp>
#include <systole/sm/perform.hpp>

namespace systole::sm {
namespace {

/// How often some lanes may go round a polling loop before the warp's others get a turn.
constexpr unsigned kPolls = 8;

std::uint64_t read_special(const Issue& issue, ptx::Special which, unsigned lane) {
  using enum ptx::Special;
  const auto nanoseconds = [&] { return time_of(issue.core.clock().cycle_of(issue.now), issue.config().clock) / 1000; };
  switch (which) {
    case kWarps:
      return issue.config().warps;
    case kSm:
      return issue.core.index();
    case kSms:
      return issue.core.count();
    case kClock:
      return issue.now;
    case kClockHigh:
      return issue.now >> 32U;
    case kNanoseconds:
      return nanoseconds().count();
    case kNanosecondsHigh:
      return nanoseconds().count() >> 32U;
    default:
      return special_value(which, issue.block().grid, issue.block().position, issue.warp.index, lane);
  }
}

bool at_warp_barrier(const Warp& warp, const Split& split) {
  return split.wait == Wait::kLanes &&
         std::holds_alternative<ptx::WarpBarrier>(warp.steps[split.pc].instruction->action);
}

}  // namespace

void perform(Issue& /*issue*/, const ptx::Nothing& /*action*/) {}

void perform(Issue& issue, const ptx::ReadSpecial& action) {
  using enum ptx::Special;
  const bool varies = action.which <= kThreadZ || (action.which >= kLane && action.which <= kLanesFrom);
  const std::uint64_t common = read_special(issue, action.which, 0);
  for_each_lane(issue.lanes, [&](unsigned lane) {
    issue.warp.set(issue.instruction.outputs[0], lane, varies ? read_special(issue, action.which, lane) : common);
  });
}

void perform(Issue& issue, const ptx::Branch& action) {
  Warp& warp = issue.warp;
  issue.hold(issue.result.tick(), Stall::kDependency);
  if (action.polls && issue.lanes != warp.alive && ++warp.polls % kPolls == 0) {
    warp.set_aside({action.target, issue.lanes, Wait::kYield});
  } else if (issue.lanes == warp.active) {
    issue.next = action.target;
  } else {
    warp.set_aside({action.target, issue.lanes});
  }
}

void perform(Issue& issue, const ptx::Jump& action) {
  const std::vector<std::uint32_t>& table = issue.block().grid.kernel().code.jump_tables[action.table];
  issue.hold(issue.result.tick(), Stall::kDependency);
  for (LaneMask rest = issue.lanes; rest != 0;) {
    const std::uint64_t entry = issue.known(0, first_lane(rest));
    if (entry >= table.size()) {
      throw ptx::Fault(fmt::format("lane {} jumps to entry {} of {}, or calls through a bad function pointer",
                                   first_lane(rest), entry, table.size()));
    }
    LaneMask same = 0;
    for_each_lane(rest,
                  [&](unsigned lane) { same |= issue.warp.value(issue.input(0), lane) == entry ? 1U << lane : 0; });
    issue.warp.set_aside({table[entry], same});
    rest &= ~same;
  }
}

void perform(Issue& issue, const ptx::Exit& /*action*/) {
  Warp& warp = issue.warp;
  warp.active &= ~issue.lanes;
  warp.alive &= ~issue.lanes;
  warp.release(Wait::kLanes, 0);
  if (warp.alive == 0) {
    issue.core.end_warp(warp);
  }
  leave_barriers(issue);
}

void perform(Issue& issue, const ptx::Sleep& /*action*/) {
  const Picoseconds time = std::min(1_ns * (issue.known(0, first_lane(issue.lanes)) & 0xffff'ffffU), 1000_us);
  issue.hold(issue.now + cycle_at(time, issue.config().clock).count(), Stall::kBarrier);
}

void perform(Issue& issue, const ptx::SampledBound& action) {
  const auto& limits = issue.block().cluster.loop_limits;
  issue.require_known(issue.input(0), "a loop's bound");
  for_each_lane(issue.lanes, [&](unsigned lane) {
    std::uint64_t bound = issue.warp.value(issue.input(0), lane);
    if (limits) {
      const std::uint64_t step = issue.warp.value(issue.input(1), lane);
      const std::uint64_t omitted =
          steps_omitted(static_cast<std::int32_t>(bound), static_cast<std::int32_t>(step), (*limits)[action.level]);
      issue.block().loops.omitted[action.level] = omitted;
      bound -= omitted * step;
    }
    issue.warp.set(issue.instruction.outputs[0], lane, bound);
  });
}

void perform(Issue& issue, const ptx::Lap& action) {
  Block& block = issue.block();
  if (block.cluster.loop_limits && (block.loops.laps.empty() || block.loops.witness == issue.warp.index)) {
    block.loops.witness = issue.warp.index;
    if (action.level == 1) {
      issue.core.pipe().displace(issue.now, block.loops.omitted_misses(block.tally));
    }
    Tally tally = block.tally;
    tally[kTime] = (issue.core.clock().cycle_of(issue.now) - block.given).count();
    block.loops.laps.push_back({tally, action.level, issue.core.neighbours()});
  }
}

bool gather(Warp& warp, const ptx::Instruction& instruction) {
  const std::uint32_t pc = warp.pc;
  warp.select();
  if (warp.pc != pc) {
    return false;
  }
  const LaneMask lanes = instruction.guard ? warp.enabled(instruction) : warp.active;
  LaneMask needed = 0;
  for_each_lane(lanes, [&](unsigned lane) {
    const bool named = instruction.company == ptx::Company::kMembers;
    needed |= named ? static_cast<LaneMask>(warp.value(instruction.inputs.back(), lane)) : ptx::kAllLanes;
  });
  needed &= warp.alive & ~warp.active;

  // Lanes may meet at different warp barriers.
  LaneMask elsewhere = 0;
  if (std::holds_alternative<ptx::WarpBarrier>(instruction.action)) {
    for (const Split& split : warp.others) {
      elsewhere |= at_warp_barrier(warp, split) ? split.lanes : 0;
    }
  }
  if ((needed & ~elsewhere) != 0) {
    if (!exchange_across_paths(warp)) {
      warp.set_aside({pc, warp.active, Wait::kLanes});
    }
    return false;
  }
  for (Split& split : warp.others) {
    if ((split.lanes & needed) != 0) {
      split = {split.pc + 1, split.lanes};
      // These lanes must pass their own barrier before any others run, or they would wait there again.
      warp.meeting_pc = std::min(warp.meeting_pc, std::max(split.pc, pc + 1));
    }
  }
  return true;
}

}  // namespace systole::sm
