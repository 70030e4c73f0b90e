#include <fmt/core.h>

#include <algorithm>
#include <systole/sm/perform.hpp>
#include <utility>

namespace systole::sm {
namespace {

using Kind = ptx::Barrier::Kind;

const ptx::Instruction& instruction_at(const Warp& warp, const Split& split) {
  return *warp.steps[split.pc].instruction;
}

Kind kind_of(const ptx::Instruction& instruction) { return std::get<ptx::Barrier>(instruction.action).kind; }

/// Moves a warp, all of whose lanes are at the barrier, past it.
void pass_barrier(Issue& issue, Warp& warp, const Block::Barrier& barrier, Tick from) {
  for (Split& split : warp.others) {
    const ptx::Instruction& instruction = instruction_at(warp, split);
    const Kind kind = kind_of(instruction);
    if (kind >= Kind::kCount) {
      const bool holds = kind == Kind::kAll ? barrier.votes == barrier.voters : barrier.votes != 0;
      const ptx::Operand& output = instruction.outputs[0];
      const unsigned result = kind == Kind::kCount ? barrier.votes : unsigned{holds};
      for_each_lane(split.lanes, [&](unsigned lane) { warp.set(output, lane, result); });
      Unknown& unknown = warp.scoreboard[warp.entry_of[output.index]].unknown;
      unknown.lanes &= ~split.lanes;
      unknown.add(split.lanes, barrier.unknown);
      issue.unknown.add(&warp == &issue.warp ? issue.lanes : 0, barrier.unknown);
    }
    split = {split.pc + 1, split.lanes};
  }
  issue.core.resume(warp, {from, Stall::kBarrier});
}

void complete_if_full(Issue& issue, std::uint32_t number) {
  Block& block = issue.block();
  const unsigned expected = block.barriers[number].expected;
  if (block.barriers[number].arrived == 0 ||
      block.barriers[number].arrived < (expected != 0 ? expected : block.live_warps)) {
    return;
  }
  const Block::Barrier barrier = std::exchange(block.barriers[number], {});
  for (Warp& warp : block.warps) {
    if (warp.alive != 0 && warp.waiting(Wait::kBarrier, number) == warp.alive) {
      pass_barrier(issue, warp, barrier, issue.now + issue.config().barrier_latency.count());
    }
  }
}

/// A warp arrives as a whole, once all its lanes are there.
void arrive_if_gathered(Issue& issue) {
  Warp& warp = issue.warp;
  if (warp.others.empty() || warp.waiting(Wait::kBarrier, warp.others.front().key) != warp.alive) {
    return;
  }
  const Split first = warp.others.front();
  const ptx::Instruction& instruction = instruction_at(warp, first);
  Block::Barrier& barrier = issue.block().barriers[first.key];
  const std::uint64_t threads = warp.value(instruction.inputs[1], first_lane(first.lanes));
  if (threads % ptx::kLanes != 0 || (barrier.arrived != 0 && barrier.expected != 0 && threads != 0 &&
                                     threads != std::uint64_t{barrier.expected} * ptx::kLanes)) {
    throw ptx::Fault(
        fmt::format("barrier {} is for {} threads, which must be a multiple of 32, and the same in all "
                    "warps that meet there",
                    first.key, threads));
  }
  barrier.expected = static_cast<unsigned>(threads / ptx::kLanes);
  ++barrier.arrived;
  for (const Split& split : warp.others) {
    if (const ptx::Instruction& its = instruction_at(warp, split); kind_of(its) >= Kind::kCount) {
      barrier.votes += count_lanes(split.lanes & *warp.lanes.at<LaneMask>(its.inputs[2]));
      barrier.voters += count_lanes(split.lanes);
      const Unknown unknown = warp.unknown_of(its.inputs[2]);
      barrier.unknown = (unknown.lanes & split.lanes) != 0 ? unknown.origin : barrier.unknown;
    }
  }
  if (kind_of(instruction) == Kind::kArrive) {
    pass_barrier(issue, warp, barrier, issue.now);
  }
  complete_if_full(issue, first.key);
}

void complete_cluster_if_full(Issue& issue) {
  Cluster& cluster = issue.block().cluster;
  if (cluster.arrived == 0 || cluster.arrived < cluster.live_threads) {
    return;
  }
  cluster.arrived = 0;
  cluster.released = std::max(cluster.latest_arrival, issue.core.clock().cycle_of(issue.now)) +
                     (cluster.blocks.size() > 1 ? issue.config().cluster_latency : issue.config().barrier_latency);
  for (Block& block : cluster.blocks) {
    block.core->post_at(cluster.released, [its = block.share(), phase = cluster.phase] {
      its->core->release(*its, Wait::kCluster, phase, {its->core->now(), Stall::kBarrier});
    });
  }
  ++cluster.phase;
}

/// The warp's lanes that have arrived at the cluster's barrier in its present phase.
LaneMask& cluster_arrivals(Warp& warp) {
  if (std::exchange(warp.cluster_phase, warp.block.cluster.phase) != warp.block.cluster.phase) {
    warp.cluster_arrivals = 0;
  }
  return warp.cluster_arrivals;
}

}  // namespace

void perform(Issue& issue, const ptx::Barrier& /*action*/) {
  const std::uint64_t number = issue.known(0, first_lane(issue.lanes));
  issue.require_known(issue.input(1), "a barrier's count");
  if (number >= issue.block().barriers.size()) {
    throw ptx::Fault(fmt::format("there is no barrier {}; they run from 0 to 15", number));
  }
  issue.retry(Wait::kBarrier, static_cast<std::uint32_t>(number), Stall::kBarrier);
  arrive_if_gathered(issue);
}

void perform(Issue& /*issue*/, const ptx::WarpBarrier& /*action*/) {}

void perform(Issue& issue, const ptx::ClusterBarrier& action) {
  Cluster& cluster = issue.block().cluster;
  LaneMask& arrived = cluster_arrivals(issue.warp);
  if (!action.waits) {
    if ((arrived & issue.lanes) != 0) {
      throw ptx::Fault("it arrives at the cluster's barrier a second time, with no wait in between");
    }
    arrived |= issue.lanes;
    cluster.arrived += count_lanes(issue.lanes);
    cluster.latest_arrival = std::max(cluster.latest_arrival, issue.core.clock().cycle_of(issue.now));
    complete_cluster_if_full(issue);
  } else if ((arrived & issue.lanes) != 0) {
    issue.retry(Wait::kCluster, cluster.phase, Stall::kBarrier);
  } else {
    issue.hold(issue.core.clock().tick_of(cluster.released), Stall::kBarrier);
  }
}

void leave_barriers(Issue& issue) {
  if (issue.warp.alive != 0) {
    arrive_if_gathered(issue);
  } else {
    for (std::uint32_t number = 0; number < issue.block().barriers.size(); ++number) {
      complete_if_full(issue, number);
    }
  }
  Cluster& cluster = issue.block().cluster;
  cluster.arrived -= count_lanes(cluster_arrivals(issue.warp) & issue.lanes);
  cluster.live_threads -= count_lanes(issue.lanes);
  complete_cluster_if_full(issue);
}

void perform(Issue& issue, const ptx::Fence& action) {
  const std::optional<Tick> done = issue.warp.stores.all_done();
  if (!done) {
    issue.retry(Wait::kWork, 0, Stall::kMemory);
  } else if (action.beyond_block) {
    // It also orders what other warps sent before a barrier, which only the way to another GPU is long enough to show.
    issue.hold(std::max({*done, issue.block().peer_stores_done, issue.now + issue.config().fence_latency.count()}),
               Stall::kMemory);
  } else {
    issue.hold(issue.core.pipe().pass(issue.now, 1) + issue.config().shared_latency.count(), Stall::kMemory);
  }
}

void perform(Issue& issue, const ptx::SetRegisters& action) {
  Warp& warp = issue.warp;
  Block& block = issue.block();
  if (action.grows ? action.count < warp.registers : action.count > warp.registers) {
    throw ptx::Fault(fmt::format("a thread has {} registers, so it cannot go {} to {}; check the launch's `registers`",
                                 warp.registers, action.grows ? "up" : "down", action.count));
  }
  if (action.count > warp.registers + block.spare_registers) {
    issue.retry(Wait::kRegisters, 0, Stall::kBarrier);
    return;
  }
  block.spare_registers = block.spare_registers + warp.registers - action.count;
  warp.registers = action.count;
  if (!action.grows) {
    issue.core.release(block, Wait::kRegisters, 0, {issue.now + 1, Stall::kBarrier});
  }
}

void perform(Issue& issue, const ptx::GridDependency& action) {
  Block& block = issue.block();
  if (!action.waits) {
    if (!std::exchange(block.allows_dependents, true)) {
      block.grid.on_dependents_allowed(issue.core.clock().cycle_of(issue.now));
    }
  } else if (block.grid.prerequisite_ended) {
    issue.hold(issue.core.clock().tick_of(*block.grid.prerequisite_ended), Stall::kBarrier);
  } else {
    issue.retry(Wait::kGrid, 0, Stall::kBarrier);
  }
}

}  // namespace systole::sm
