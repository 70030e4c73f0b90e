// cp.async, wgmma, and the groups in which a warp waits for them.
#include <fmt/core.h>

#include <algorithm>
#include <systole/sm/peer_accesses.hpp>
#include <systole/sm/targets.hpp>

namespace systole::sm {
namespace {

/// The two sides of one cp.async.
struct LaneCopies {
  LaneCopies(Issue& issue, const ptx::AsyncCopy& copy)
      : to(addresses_of(issue, issue.input(0), copy.to_offset, copy.size, issue.lanes)),
        shared(locate_shared(issue, ptx::Space::kShared, to.address[first_lane(issue.lanes)], copy.size,
                             first_lane(issue.lanes))),
        sizes(issue.warp.lanes.at<std::uint32_t>(issue.input(2))) {
    for_each_target(issue, ptx::Space::kShared, to, Direction::kWrite, [&](const Target& its, const Access& /*part*/) {
      if (its.block != &issue.block() || its.zero != shared.zero) {
        throw ptx::Fault("it must copy to the block's own shared memory");
      }
    });
    issue.require_known(issue.input(2), "the size of a copy");
    for (unsigned lane = 0; lane < ptx::kLanes; ++lane) {
      whole |= LaneMask{sizes[lane] == copy.size} << lane;
    }
    whole &= issue.lanes;
  }

  std::byte* destination(unsigned lane) const { return shared.at(to.address[lane], 0); }

  void fill(const Issue& issue, const Target& source, Address from, unsigned lane) const {
    const Origin origin = source.unknown(from, lane, sizes[lane]);
    if (!issue.config().values) {
      shared.mark(to.address[lane], 0, to.size, origin);
    }
    if (origin == 0) {
      std::memcpy(destination(lane), source.at(from, lane), sizes[lane]);
    }
  }

  Access to;
  Target shared;
  const std::uint32_t* sizes;
  LaneMask whole = 0;  ///< The lanes that need no zeros.
};

/// When the lanes of a cp.async that read through a window on some GPU's memory have their data.
Tick time_windows(const Issue& issue, const ptx::AsyncCopy& copy, Access from) {
  Tick done = issue.now;
  from.size = 1;  // Each lane has been checked for the bytes that it reads.
  for_each_target(issue, ptx::Space::kGlobal, from, Direction::kRead, [&](const Target& source, const Access& part) {
    done = std::max(
        done, source.peer ? time_peer(issue, source, part, PeerRequest::Kind::kRead)
                          : issue.core.pipe().read(issue.now, coalesce(issue, source, part, Direction::kRead).lines(),
                                                   !copy.skips_l1, issue.profile()));
  });
  return done;
}

void copy_outside(Issue& issue, const LaneCopies& copies, const Access& from, LaneMask lanes) {
  OutsideAccess outside = outside_access(issue, OutsideAccess::Kind::kRead);
  std::vector<std::span<std::byte>> destinations;
  for_each_lane(lanes, [&](unsigned lane) {
    outside.add(from.address[lane], copies.sizes[lane]);
    destinations.emplace_back(copies.destination(lane), copies.sizes[lane]);
    copies.shared.mark(copies.to.address[lane], 0, copies.to.size, issue.config().values ? 0 : kSomeBuffer);
  });
  outside.done = [destinations, finish = promise_work(issue, issue.warp.groups_of(ptx::Queue::kCopies))](
                     Tick done, std::span<const std::byte> data) {
    for (const std::span<std::byte> destination : destinations) {
      std::memcpy(destination.data(), data.data(), destination.size());
      data = data.subspan(destination.size());
    }
    finish(done, done);
  };
  issue.core.shell().send(std::move(outside));
}

}  // namespace

std::function<void(Tick, Tick)> promise_work(Issue& issue, WorkGroups& groups) {
  ++issue.block().transfers;
  return [&core = issue.core, &warp = issue.warp, &groups, number = groups.promise()](Tick source_read, Tick done) {
    groups.resolve(number, source_read, done);
    if (warp.release(Wait::kWork, 0)) {
      core.resume(warp, {core.now(), Stall::kMemory});
    }
    core.end_transfer(warp.block);
  };
}

void perform(Issue& issue, const ptx::AsyncCopy& action) {
  const LaneCopies copies(issue, action);
  LaneMask reading = copies.whole;
  for_each_lane(issue.lanes & ~copies.whole, [&](unsigned lane) {
    if (copies.sizes[lane] > action.size) {
      throw ptx::Fault(fmt::format("lane {} asks for {} bytes of a copy of {}", lane, copies.sizes[lane], action.size));
    }
    std::memset(copies.destination(lane), 0, action.size);
    copies.shared.mark(copies.to.address[lane], 0, action.size, 0);
    reading |= copies.sizes[lane] != 0 ? 1U << lane : 0;
  });

  // A lane that reads only some bytes may be at the very end of its buffer, so it is checked for just those.
  Access from = addresses_of(issue, issue.input(1), action.from_offset, action.size, reading);
  from.lanes = copies.whole;
  Address windows = 0;
  LaneMask outside = for_each_target(
      issue, ptx::Space::kGlobal, from, Direction::kRead, [&](const Target& source, const Access& part) {
        windows |= source.window;
        for_each_lane(part.lanes, [&](unsigned lane) { copies.fill(issue, source, part.address[lane], lane); });
      });
  for_each_lane(reading & ~copies.whole, [&](unsigned lane) {
    const Target source =
        locate(issue, ptx::Space::kGlobal, from.address[lane], copies.sizes[lane], Direction::kRead, lane);
    if (source.kind == Target::Kind::kOutside) {
      outside |= 1U << lane;
    } else {
      windows |= source.window;
      copies.fill(issue, source, from.address[lane], lane);
    }
  });

  Tick done = issue.now;
  from.lanes = reading & ~outside;
  issue.profile().global_requests += from.lanes != 0 ? 1 : 0;
  if (windows != 0) {
    done = time_windows(issue, action, from);
  } else if (from.lanes != 0) {
    const Coalesced lines = coalesce(issue, {Target::Kind::kGlobal, 0, 0, 0}, from, Direction::kRead);
    done = issue.core.pipe().read(issue.now, lines.lines(), !action.skips_l1, issue.profile());
  }
  // Data that skips L1 passes through the array only once, so just its conflicts cost more.
  const BankPasses banks = bank_passes(copies.to, BankUse::kMatrix);
  ++issue.profile().shared_requests;
  issue.profile().shared_passes += banks.passes;
  issue.profile().bank_conflicts += banks.conflicts;
  done = std::max(done, issue.core.pipe().pass(issue.now, action.skips_l1 ? banks.conflicts : banks.passes) +
                            issue.config().shared_latency.count());
  issue.warp.groups_of(ptx::Queue::kCopies).add(done);
  if (outside != 0) {
    copy_outside(issue, copies, from, outside);
  }
}

void perform(Issue& issue, const ptx::GroupProduct& /*action*/) {
  Warp& warp = issue.warp;
  if (issue.config().values) {
    warp.lanes.active = issue.lanes;
    issue.instruction.execute(issue.instruction, warp.lanes);
  } else {
    issue.unknown.add(issue.lanes, kSomeBuffer);
  }
  issue.result = {issue.now, Stall::kPipe};
  warp.groups_of(ptx::Queue::kProducts).add(issue.core.queue_product(warp, issue.step) + issue.step.latency);
}

void perform(Issue& issue, const ptx::Commit& action) { issue.warp.groups_of(action.queue).commit(); }

void perform(Issue& issue, const ptx::WaitGroups& action) {
  const Stall cause = action.queue == ptx::Queue::kProducts ? Stall::kPipe : Stall::kMemory;
  if (const auto done = issue.warp.groups_of(action.queue).wait(action.pending, action.reads_only)) {
    issue.hold(*done, cause);
  } else {
    issue.retry(Wait::kWork, 0, cause);
  }
}

}  // namespace systole::sm
