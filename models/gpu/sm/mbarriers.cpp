#include <fmt/core.h>

#include <systole/sm/mbarriers.hpp>
#include <systole/sm/targets.hpp>
#include <utility>

namespace systole::sm {
namespace {

using MbarrierStep = ptx::Mbarrier::Step;

constexpr std::int64_t kMostCount = (1 << 20) - 1;

/// How long a try_wait that may give up suspends its lanes, and how long any keeps the warp's other lanes back.
constexpr Tick kPatience = 1000;

/// An mbarrier's 8 bytes of shared memory.
struct MbarrierWord {
  MbarrierWord(const Block& block, std::uint32_t address) {
    const std::uint64_t bits = load_bits(block.shared.at(address), 8);
    bytes = static_cast<std::int64_t>(bits << 43U) >> 43;
    pending = static_cast<std::int64_t>(bits >> 21U) & kMostCount;
    expected = static_cast<std::int64_t>(bits >> 41U) & kMostCount;
    phase = bits >> 61U & 3U;
    valid = bits >> 63U != 0;
  }

  std::int64_t bytes;
  std::int64_t pending;
  std::int64_t expected;
  std::uint64_t phase;
  bool valid;
};

MbarrierWord word_at(const Block& block, std::uint32_t address) {
  const MbarrierWord word(block, address);
  if (!word.valid) {
    throw ptx::Fault(fmt::format("the mbarrier at {:#x} has not been initialised", address));
  }
  return word;
}

void put_word(Block& block, std::uint32_t address, std::int64_t bytes, std::int64_t pending, std::int64_t expected,
              std::uint64_t phase) {
  if (pending < 0 || expected < 0 || std::max({pending, expected, std::abs(bytes)}) > kMostCount) {
    throw ptx::Fault(
        fmt::format("the mbarrier at {:#x} would wait for {} of {} arrivals and {} bytes, which is out of "
                    "range: too many arrive, or a count is over 2^20 - 1",
                    address, pending, expected, bytes));
  }
  const auto field = [](std::int64_t value, unsigned bits) {
    return static_cast<std::uint64_t>(value) & ~(~0ULL << bits);
  };
  store_bits(
      block.shared.at(address), 8,
      field(bytes, 21) | field(pending, 20) << 21U | field(expected, 20) << 41U | (phase & 3U) << 61U | 1ULL << 63U);
}

void apply(Block& block, std::uint32_t address, std::int64_t arrivals, std::int64_t bytes, bool drops) {
  const MbarrierWord word = word_at(block, address);
  const std::int64_t expected = word.expected - (drops ? arrivals : 0);
  const std::int64_t pending = word.pending - arrivals;
  bytes += word.bytes;
  if (pending != 0 || bytes != 0) {
    put_word(block, address, bytes, pending, expected, word.phase);
    return;
  }
  put_word(block, address, 0, expected, expected, word.phase + 1U);
  block.core->release(block, Wait::kMbarrier, address,
                      {block.core->now(), arrivals == 0 ? Stall::kMemory : Stall::kBarrier});
}

/// One lane's mbarrier.
struct Handle {
  Handle(const Issue& issue, const ptx::Mbarrier& action, Address its_address, unsigned lane) {
    const Target target = locate_shared(issue, action.place.space, its_address, 8, lane);
    block = target.block;
    address = static_cast<std::uint32_t>(its_address - target.zero);
    const bool travels = action.step >= MbarrierStep::kArrive && action.step <= MbarrierStep::kComplete &&
                         issue.instruction.outputs.empty();
    if (block != &issue.block() && !travels) {
      throw ptx::Fault("on another block's mbarrier a thread can only arrive, with no result, or count bytes");
    }
  }

  Block* block;
  std::uint32_t address;
};

void update(Issue& issue, const ptx::Mbarrier& action, const Handle& handle, unsigned lane) {
  const auto operand = static_cast<std::int64_t>(issue.known(1, lane) & 0xffff'ffffU);
  Block& block = *handle.block;
  MbarrierUpdate change{.address = handle.address, .drops = action.drops, .warp = &issue.warp, .pc = issue.warp.pc};
  Cycles at = issue.core.clock().cycle_of(issue.now) + issue.config().cluster_latency / 2;
  switch (action.step) {
    case MbarrierStep::kInit:
      block.shared.mark(handle.address, 8, 0);
      put_word(block, handle.address, 0, operand == 0 ? -1 : operand, operand, 0);
      return;
    case MbarrierStep::kInvalidate:
      store_bits(block.shared.at(handle.address), 8, 0);
      return;
    case MbarrierStep::kArrive:
      change.arrivals = operand;
      break;
    case MbarrierStep::kComplete:
      change.bytes = -operand;
      break;
    case MbarrierStep::kArriveAfterCopies:
      if (!action.no_increment) {
        apply(block, handle.address, -1, 0, false);
      }
      at = issue.core.clock().cycle_of(std::max(issue.now, *issue.warp.groups_of(ptx::Queue::kCopies).all_done()));
      change.arrivals = 1;
      break;
    default:
      change.bytes = operand;
      change.arrivals = action.step == MbarrierStep::kArriveExpecting ? 1 : 0;
  }
  if (&block != &issue.block() || action.step == MbarrierStep::kArriveAfterCopies) {
    change.block = block.share();
    post_update(std::move(change), at);
    return;
  }
  if (!issue.instruction.outputs.empty()) {
    const MbarrierWord word = word_at(block, handle.address);
    issue.warp.set(issue.instruction.outputs[0], lane,
                   word.phase << ptx::Mbarrier::kPhaseShift | static_cast<std::uint64_t>(word.pending));
  }
  apply(block, handle.address, change.arrivals, change.bytes, change.drops);
}

void suspend(Issue& issue, LaneMask lanes, std::uint32_t address) {
  Warp& warp = issue.warp;
  const Stall cause = word_at(warp.block, address).bytes != 0 ? Stall::kMemory : Stall::kBarrier;
  warp.set_aside({warp.pc, lanes, Wait::kMbarrier, address});
  issue.hold(lanes == warp.alive ? issue.now : issue.now + kPatience, cause);
  if (issue.step.spins) {
    return;
  }
  issue.core.post(issue.now + kPatience,
                  [block = warp.block.share(), &warp, address, cause, suspension = ++warp.suspensions] {
                    if (warp.suspensions == suspension && warp.release(Wait::kMbarrier, address)) {
                      warp.timed_out = true;
                      block->core->resume(warp, {block->core->now(), cause});
                    }
                  });
}

/// Lanes nearly always test one barrier for one phase, so they are taken together.
void test(Issue& issue, const ptx::Mbarrier& action, const Access& access) {
  Warp& warp = issue.warp;
  const bool may_wait = issue.step.spins || (action.suspends && !std::exchange(warp.timed_out, false));
  LaneMask& result = *warp.lanes.at<LaneMask>(issue.instruction.outputs[0]);
  for (LaneMask rest = issue.lanes; rest != 0;) {
    const unsigned first = first_lane(rest);
    const std::uint64_t operand = issue.known(1, first);
    LaneMask same = 0;
    for_each_lane(rest, [&](unsigned lane) {
      const bool alike = access.address[lane] == access.address[first] && warp.value(issue.input(1), lane) == operand;
      same |= LaneMask{alike} << lane;
    });
    rest &= ~same;
    const Handle handle(issue, action, access.address[first], first);
    const std::uint64_t phase = word_at(warp.block, handle.address).phase;
    const bool complete = action.step == MbarrierStep::kTestParity
                              ? ((phase ^ operand) & 1U) != 0
                              : phase != (operand >> ptx::Mbarrier::kPhaseShift & 3U);
    if (!complete && may_wait) {
      suspend(issue, same, handle.address);
    } else {
      result = complete ? result | same : result & ~same;
    }
  }
}

}  // namespace

void post_update(MbarrierUpdate update, Cycles at) {
  SmCore& core = *update.block->core;
  core.post_at(at, [update = std::move(update)] {
    try {
      if (!update.block->ended) {
        apply(*update.block, update.address, update.arrivals, update.bytes, update.drops);
      }
    } catch (const ptx::Fault& fault) {
      throw WarpFault(SmCore::place_of(*update.warp, update.pc) + ": " + fault.what());
    }
  });
}

std::string outstanding_at(const Block& block, std::uint32_t address) {
  const MbarrierWord word(block, address);
  return fmt::format("{} of {} arrivals and {} bytes", word.pending, word.expected, word.bytes);
}

void perform(Issue& issue, const ptx::Mbarrier& action) {
  const Access access = addresses_of(issue, issue.input(0), action.place.offset, 8, issue.lanes);
  if (action.step == MbarrierStep::kArriveAfterCopies && !issue.warp.groups_of(ptx::Queue::kCopies).all_done()) {
    issue.retry(Wait::kWork, 0, Stall::kMemory);
    return;
  }
  issue.result = {issue.core.pipe().pass(issue.now, 1) + issue.config().shared_latency.count(), Stall::kBarrier};
  if (action.step >= MbarrierStep::kTestState) {
    test(issue, action, access);
    return;
  }
  for_each_lane(issue.lanes,
                [&](unsigned lane) { update(issue, action, Handle(issue, action, access.address[lane], lane), lane); });
}

}  // namespace systole::sm
