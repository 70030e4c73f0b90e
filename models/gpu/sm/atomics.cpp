#include <algorithm>
#include <systole/sm/peer_accesses.hpp>
#include <systole/sm/targets.hpp>

namespace systole::sm {
namespace {

/// One lane's operands, kept apart because the outputs may be the same registers.
struct AtomicLane {
  static constexpr unsigned kMostElements = 8;

  AtomicLane(const Issue& issue, unsigned its_lane) : lane(its_lane) {
    for (std::size_t i = 1; i < issue.instruction.inputs.size(); ++i) {
      operands.at(i - 1) = issue.warp.value(issue.input(i), lane);
    }
  }

  void apply(const Warp& warp, const ptx::Instruction& instruction, std::byte* bytes, bool shared) const {
    const auto& atomic = std::get<ptx::Atomic>(instruction.action);
    const ptx::Combine combine =
        shared && atomic.combine_in_shared != nullptr ? atomic.combine_in_shared : atomic.combine;
    const std::uint64_t mask = ~std::uint64_t{0} >> (64U - 8U * atomic.element_size);
    for (unsigned i = 0; i < atomic.elements; ++i, bytes += atomic.element_size) {
      const std::uint64_t old = load_bits(bytes, atomic.element_size);
      store_bits(bytes, atomic.element_size, combine(old, operands[i] & mask, operands[i + 1] & mask));
      if (!instruction.outputs.empty()) {
        warp.set(instruction.outputs[i], lane, old);
      }
    }
  }

  unsigned lane;
  std::array<std::uint64_t, kMostElements + 1> operands{};
};

void update_values(Issue& issue, const Target& target, const Access& access) {
  for_each_lane(access.lanes, [&](unsigned lane) {
    const Address address = access.address[lane];
    Origin origin = issue.config().values ? 0 : target.unknown(address, lane, access.size);
    issue.unknown.add(1U << lane, origin);
    if (origin == 0) {
      AtomicLane(issue, lane).apply(issue.warp, issue.instruction, target.at(address, lane), target.block != nullptr);
    }
    for (const ptx::Operand& input : issue.instruction.inputs) {
      const Unknown its = issue.warp.unknown_of(input);
      origin = (its.lanes >> lane & 1U) != 0 ? its.origin : origin;
    }
    if (origin != 0) {
      target.mark(address, lane, access.size, origin);
    }
  });
}

Tick time_update(const Issue& issue, const Target& target, const Access& access) {
  if (target.kind == Target::Kind::kShared) {
    return time_shared(issue, target, access, BankUse::kAtomic);
  }
  if (target.kind != Target::Kind::kGlobal) {
    throw ptx::Fault("an atomic must be in global or shared memory");
  }
  if (target.peer) {
    return time_peer(
        issue, target, access,
        issue.instruction.outputs.empty() ? PeerRequest::Kind::kReduce : PeerRequest::Kind::kFetchAndUpdate);
  }
  Tick done = issue.now;
  const Coalesced lines = coalesce(issue, target, access, Direction::kWrite);
  for (const LineRequest& line : lines.lines()) {
    const unsigned repeats =
        most_repeats(access, target.window + issue.core.memory()->window().base + line.line * kLineSize);
    done = std::max(done, issue.core.pipe().update(issue.now, line, repeats));
  }
  issue.warp.stores.add(done);
  return done;
}

void update_outside(Issue& issue, const Access& access, LaneMask lanes) {
  OutsideAccess outside = outside_access(issue, OutsideAccess::Kind::kUpdate);
  std::vector<Address> addresses;
  std::vector<std::pair<AtomicLane, std::size_t>> work;
  for_each_lane(lanes, [&](unsigned lane) {
    const auto index = static_cast<std::size_t>(std::ranges::find(addresses, access.address[lane]) - addresses.begin());
    if (index == addresses.size()) {
      outside.add(addresses.emplace_back(access.address[lane]), access.size);
    }
    work.emplace_back(AtomicLane(issue, lane), index * access.size);
  });
  outside.modify = [&warp = issue.warp, &instruction = issue.instruction, work](std::span<std::byte> data) {
    for (const auto& [lane, offset] : work) {
      lane.apply(warp, instruction, &data[offset], false);
    }
  };
  outside.done = [ready = promise_outputs(issue), finish = promise_work(issue, issue.warp.stores)](Tick done,
                                                                                                   auto /*data*/) {
    ready(done);
    finish(done, done);
  };
  issue.core.shell().send(std::move(outside));
}

}  // namespace

void perform(Issue& issue, const ptx::Atomic& action) {
  const unsigned size = unsigned{action.element_size} * action.elements;
  Access access = addresses_of(issue, issue.input(0), action.place.offset, size, issue.lanes);
  if (action.multimem) {
    for_each_copy(issue, access, PeerRequest::Kind::kReduce,
                  [&](const Target& target, const Access& part) { update_values(issue, target, part); });
    return;
  }
  bool global = false;
  const LaneMask outside = for_each_target(
      issue, action.place.space, access, Direction::kWrite, [&](const Target& target, const Access& part) {
        issue.result = std::max(issue.result, Readiness(time_update(issue, target, part), Stall::kMemory));
        update_values(issue, target, part);
        global = global || target.kind == Target::Kind::kGlobal;
      });
  issue.profile().global_requests += global ? 1 : 0;
  if (outside != 0) {
    update_outside(issue, access, outside);
  }
}

}  // namespace systole::sm
