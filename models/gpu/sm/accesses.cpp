// Loads and stores.
#include <algorithm>
#include <systole/sm/flag_words.hpp>
#include <systole/sm/peer_accesses.hpp>
#include <systole/sm/targets.hpp>

namespace systole::sm {
namespace {

using Kind = Target::Kind;

/// Which of an access's lanes find no value.
Unknown unknown_at(const Issue& issue, const Target& target, const Access& access) {
  Unknown found;
  if (issue.config().values) {
    return found;
  }
  if (target.scratchpad == nullptr) {
    found.add(access.lanes, target.unknown(0, 0, 0));
    return found;
  }
  for_each_lane(access.lanes,
                [&](unsigned lane) { found.add(1U << lane, target.unknown(access.address[lane], lane, access.size)); });
  return found;
}

/// Which lanes of the inputs after the address have no value.
Unknown unknown_data(const Issue& issue) {
  Unknown found;
  for (const ptx::Operand& input : std::span(issue.instruction.inputs).subspan(1)) {
    const Unknown its = issue.warp.unknown_of(input);
    found.add(its.lanes & issue.lanes, its.origin);
  }
  return found;
}

/// Calls visit(Element{}) with an integer type of that size.
template <class Visit>
void with_element(unsigned size, bool is_signed, Visit&& visit) {
  if (size == 4) {
    visit(std::uint32_t{});
  } else if (size == 8) {
    visit(std::uint64_t{});
  } else if (size == 2) {
    is_signed ? visit(std::int16_t{}) : visit(std::uint16_t{});
  } else {
    is_signed ? visit(std::int8_t{}) : visit(std::uint8_t{});
  }
}

template <class Element>
using WordOf = std::conditional_t<sizeof(Element) == 8, std::uint64_t, std::uint32_t>;

/// source(lane) is where a lane's elements are.
template <class Source>
void fill_outputs(const Warp& warp, const ptx::Instruction& instruction, LaneMask lanes, Source&& source) {
  const auto& load = std::get<ptx::Load>(instruction.action);
  with_element(load.element_size, load.sign_extends, [&]<class Element>(Element element) {
    for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
      auto* words = warp.lanes.at<WordOf<Element>>(instruction.outputs[i]);
      for_each_lane(lanes, [&](unsigned lane) {
        std::memcpy(&element, source(lane) + i * sizeof element, sizeof element);
        words[lane] = static_cast<WordOf<Element>>(std::common_type_t<Element, int>{element});
      });
    }
  });
}

template <class Destination>
void spill_inputs(const Issue& issue, unsigned element_size, LaneMask lanes, Destination&& destination) {
  with_element(element_size, false, [&]<class Element>(Element /*element*/) {
    for (std::size_t i = 1; i < issue.instruction.inputs.size(); ++i) {
      const auto* words = issue.warp.lanes.at<WordOf<Element>>(issue.input(i));
      for_each_lane(lanes, [&](unsigned lane) {
        std::memcpy(destination(lane) + (i - 1) * sizeof(Element), words + lane, sizeof(Element));
      });
    }
  });
}

/// The constant cache serves one address at a time.
unsigned distinct_addresses(const Access& access) {
  unsigned count = 0;
  for (LaneMask rest = access.lanes; rest != 0; ++count) {
    const Address address = access.address[first_lane(rest)];
    for_each_lane(rest, [&](unsigned lane) { rest &= access.address[lane] == address ? ~(1U << lane) : ~0U; });
  }
  return count;
}

Tick time_load(const Issue& issue, const ptx::Load& load, const Target& target, const Access& access) {
  if (target.kind == Kind::kShared) {
    return time_shared(issue, target, access, BankUse::kPlain);
  }
  if (target.kind == Kind::kConstant) {
    return issue.core.pipe().pass(issue.now, distinct_addresses(access)) + issue.config().shared_latency.count();
  }
  if (target.peer) {
    return time_peer(issue, target, access, PeerRequest::Kind::kRead);
  }
  const bool through_l1 = target.kind == Kind::kLocal || !(load.skips_l1 || load.ordered);
  return issue.core.pipe().read(issue.now, coalesce(issue, target, access, Direction::kRead).lines(), through_l1,
                                issue.profile());
}

void store_values(const Issue& issue, const ptx::Store& store, const Target& target, const Access& access,
                  Unknown unknown) {
  if (!issue.config().values && target.kind == Kind::kGlobal && store_words(issue, store, target, access)) {
    return;
  }
  if (target.bytes == nullptr) {
    return;
  }
  spill_inputs(issue, store.element_size, access.lanes & ~unknown.lanes,
               [&](unsigned lane) { return target.at(access.address[lane], lane); });
  for_each_lane(issue.config().values ? 0 : access.lanes, [&](unsigned lane) {
    target.mark(access.address[lane], lane, access.size, (unknown.lanes >> lane & 1U) != 0 ? unknown.origin : 0);
  });
}

unsigned rank_among(LaneMask lanes, unsigned lane) { return count_lanes(lanes & ((1U << lane) - 1)); }

void load_outside(Issue& issue, const Access& access, LaneMask lanes) {
  OutsideAccess outside = outside_access(issue, OutsideAccess::Kind::kRead);
  for_each_lane(lanes, [&](unsigned lane) { outside.add(access.address[lane], access.size); });
  outside.done = [&warp = issue.warp, &instruction = issue.instruction, lanes, size = std::size_t{access.size},
                  ready = promise_outputs(issue)](Tick done, std::span<const std::byte> data) {
    fill_outputs(warp, instruction, lanes, [&](unsigned lane) { return &data[rank_among(lanes, lane) * size]; });
    ready(done);
  };
  issue.core.shell().send(std::move(outside));
}

void store_outside(Issue& issue, const ptx::Store& store, const Access& access, LaneMask lanes) {
  OutsideAccess outside = outside_access(issue, OutsideAccess::Kind::kWrite);
  for_each_lane(lanes, [&](unsigned lane) { outside.add(access.address[lane], access.size); });
  spill_inputs(issue, store.element_size, lanes,
               [&](unsigned lane) { return &outside.data[std::size_t{rank_among(lanes, lane)} * access.size]; });
  outside.done = [finish = promise_work(issue, issue.warp.stores)](Tick done, auto /*data*/) { finish(done, done); };
  issue.core.shell().send(std::move(outside));
}

/// The rows of 8x8 matrices, which all lie in the block's own shared memory.
struct MatrixRows {
  MatrixRows(Issue& issue, const ptx::Place& place, std::size_t matrices)
      : access(addresses_of(issue, issue.input(0), place.offset, 16, ptx::kAllLanes >> (32 - 8 * matrices))),
        target(locate_shared(issue, place.space, access.address[0], 16, 0)) {
    for_each_target(issue, place.space, access, Direction::kWrite, [&](const Target& its, const Access& part) {
      if (its.zero != target.zero) {
        throw ptx::Fault("the rows of its matrices are not all in one block's shared memory");
      }
      issue.result = {time_shared(issue, its, part, BankUse::kMatrix), Stall::kMemory};
    });
  }

  std::byte* row(std::size_t matrix, unsigned number) const {
    return target.at(access.address[8 * matrix + number], 0);
  }

  /// Where the low or the high half of a lane's register is.
  std::byte* half(std::size_t matrix, unsigned lane, unsigned high, bool transposed) const {
    const unsigned pair = 2 * (lane % 4) + high;
    return transposed ? row(matrix, pair) + std::size_t{2} * (lane / 4) : row(matrix, lane / 4) + std::size_t{2} * pair;
  }

  Access access;
  Target target;
};

}  // namespace

void perform(Issue& issue, const ptx::Load& action) {
  const auto size = static_cast<unsigned>(action.element_size * issue.instruction.outputs.size());
  Access access = addresses_of(issue, issue.input(0), action.place.offset, size, issue.lanes);
  if (action.multimem.reduction != ptx::Reduction::kNone) {
    load_reduced(issue, action, access);
    return;
  }
  bool global = false;
  const LaneMask outside = for_each_target(
      issue, action.place.space, access, Direction::kRead, [&](const Target& target, const Access& part) {
        const Unknown unknown = unknown_at(issue, target, part);
        issue.unknown.add(unknown.lanes, unknown.origin);
        fill_outputs(issue.warp, issue.instruction, part.lanes & ~unknown.lanes,
                     [&](unsigned lane) { return target.at(part.address[lane], lane); });
        issue.known_outputs = action.ordered ? load_words(issue, action, target, part) : 0;
        global = global || target.kind == Kind::kGlobal;
        if (issue.step.slots != 0) {
          issue.result = std::max(issue.result, Readiness(time_load(issue, action, target, part), Stall::kMemory));
        }
      });
  issue.profile().global_requests += global ? 1 : 0;
  if (outside != 0) {
    load_outside(issue, access, outside);
  }
}

void perform(Issue& issue, const ptx::Store& action) {
  const auto size = static_cast<unsigned>(action.element_size * (issue.instruction.inputs.size() - 1));
  Access access = addresses_of(issue, issue.input(0), action.place.offset, size, issue.lanes);
  const Unknown unknown = unknown_data(issue);
  if (action.multimem) {
    for_each_copy(issue, access, PeerRequest::Kind::kWrite, [&](const Target& target, const Access& part) {
      store_values(issue, action, target, part, unknown);
    });
    return;
  }
  bool global = false;
  const LaneMask outside = for_each_target(
      issue, action.place.space, access, Direction::kWrite, [&](const Target& target, const Access& part) {
        store_values(issue, action, target, part, unknown);
        global = global || target.kind == Kind::kGlobal;
        if (target.kind == Kind::kShared) {
          time_shared(issue, target, part, BankUse::kPlain);
        } else if (target.peer) {
          time_peer(issue, target, part, PeerRequest::Kind::kWrite);
        } else if (issue.step.slots != 0) {
          issue.warp.stores.add(issue.core.pipe().write(
              issue.now, coalesce(issue, target, part, Direction::kWrite).lines(), target.kind == Kind::kLocal));
        }
      });
  issue.profile().global_requests += global ? 1 : 0;
  if (outside != 0) {
    store_outside(issue, action, access, outside);
  }
}

void perform(Issue& issue, const ptx::Prefetch& action) {
  Access access = addresses_of(issue, issue.input(0), action.place.offset, 1, issue.lanes);
  const DeviceMemory* memory = issue.core.memory();
  for_each_lane(issue.lanes, [&](unsigned lane) {
    access.lanes &= memory != nullptr && memory->window().holds(access.address[lane]) ? ~0U : ~(1U << lane);
  });
  if (access.lanes != 0 && action.place.space <= ptx::Space::kGlobal) {
    issue.core.pipe().read(issue.now, Coalesced(access, memory->window().base).lines(), false, issue.profile());
  }
}

void perform(Issue& issue, const ptx::LoadMatrix& action) {
  const std::vector<ptx::Operand>& outputs = issue.instruction.outputs;
  const MatrixRows rows(issue, action.place, outputs.size());
  for (LaneMask rest = issue.config().values ? 0 : rows.access.lanes; rest != 0; rest &= rest - 1) {
    if (const Origin origin = rows.target.unknown(rows.access.address[first_lane(rest)], 0, 16); origin != 0) {
      issue.unknown.add(issue.lanes, origin);
      return;
    }
  }
  for (std::size_t matrix = 0; matrix < outputs.size(); ++matrix) {
    auto* bytes = issue.warp.lanes.at<std::byte>(outputs[matrix]);
    if (action.transposed) {
      for (unsigned i = 0; i < 2 * ptx::kLanes; ++i) {
        std::memcpy(bytes + std::size_t{2} * i, rows.half(matrix, i / 2, i % 2, true), 2);
      }
    } else {
      for (unsigned row = 0; row < 8; ++row) {
        std::memcpy(bytes + std::size_t{16} * row, rows.row(matrix, row), 16);
      }
    }
  }
}

void perform(Issue& issue, const ptx::StoreMatrix& action) {
  const std::size_t matrices = issue.instruction.inputs.size() - 1;
  const MatrixRows rows(issue, action.place, matrices);
  const Unknown unknown = unknown_data(issue);
  for_each_lane(issue.config().values ? 0 : rows.access.lanes,
                [&](unsigned lane) { rows.target.mark(rows.access.address[lane], 0, 16, unknown.origin); });
  for (std::size_t matrix = 0; matrix < matrices && unknown.lanes == 0; ++matrix) {
    const auto* bytes = issue.warp.lanes.at<std::byte>(issue.input(matrix + 1));
    for (unsigned i = 0; i < 2 * ptx::kLanes; ++i) {
      std::memcpy(rows.half(matrix, i / 2, i % 2, action.transposed), bytes + std::size_t{2} * i, 2);
    }
  }
}

}  // namespace systole::sm
