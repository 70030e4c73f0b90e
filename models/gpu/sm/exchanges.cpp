#include <algorithm>
#include <systole/sm/exchanges.hpp>
#include <systole/sm/perform.hpp>

namespace systole::sm {
namespace {

bool are_one_exchange(const ptx::Instruction& a, const ptx::Instruction& b) {
  return b.company == ptx::Company::kMembers && b.execute != nullptr && !b.guard && a.execute == b.execute &&
         a.modes == b.modes && a.inputs[0].width == b.inputs[0].width;
}

/// The active lanes, those that they name, and so on. Empty if some have yet to come.
std::vector<Split> parties_to_exchange(const Warp& warp) {
  const ptx::Instruction& own = *warp.steps[warp.pc].instruction;
  std::vector<Split> parties{{warp.pc, warp.active}};
  LaneMask present = warp.active;
  for (std::size_t next = 0; next < parties.size(); ++next) {
    const ptx::Operand& members = warp.steps[parties[next].pc].instruction->inputs.back();
    LaneMask missing = 0;
    for_each_lane(parties[next].lanes,
                  [&](unsigned lane) { missing |= static_cast<LaneMask>(warp.value(members, lane)); });
    missing &= warp.alive & ~present;
    for (const Split& split : warp.others) {
      if ((split.lanes & missing) != 0 && split.wait == Wait::kLanes &&
          are_one_exchange(own, *warp.steps[split.pc].instruction)) {
        parties.push_back({split.pc, split.lanes & missing});
        present |= split.lanes & missing;
      }
    }
    if ((missing & ~present) != 0) {
      return {};
    }
  }
  return parties;
}

void move_lanes(const ptx::Lanes& to, const ptx::Operand& into, const ptx::Lanes& from, const ptx::Operand& out_of,
                LaneMask lanes) {
  if (into.width == ptx::Width::kPredicate) {
    *to.at<LaneMask>(into) = (*to.at<LaneMask>(into) & ~lanes) | (*from.at<LaneMask>(out_of) & lanes);
  } else if (into.width == ptx::Width::kNarrow) {
    for_each_lane(lanes,
                  [&](unsigned lane) { to.at<std::uint32_t>(into)[lane] = from.at<std::uint32_t>(out_of)[lane]; });
  } else {
    for_each_lane(lanes,
                  [&](unsigned lane) { to.at<std::uint64_t>(into)[lane] = from.at<std::uint64_t>(out_of)[lane]; });
  }
}

/// Runs one instruction for all, on registers of its own that hold each party's operands in that party's lanes.
void exchange_values(const Warp& warp, const std::vector<Split>& parties) {
  const auto instruction_of = [&](const Split& party) { return warp.steps[party.pc].instruction; };
  ptx::Instruction joint = *instruction_of(
      std::ranges::max(parties, {}, [&](const Split& party) { return instruction_of(party)->outputs.size(); }));
  std::uint32_t size = 0;
  for (std::vector<ptx::Operand>* operands : {&joint.inputs, &joint.outputs}) {
    for (ptx::Operand& operand : *operands) {
      operand = {.offset = size, .width = operand.width};
      size += ptx::kLanes * sizeof(std::uint64_t);
    }
  }
  AlignedVector<std::byte> file(size, std::byte{});
  ptx::Lanes lanes{.files = {file.data(), nullptr}, .active = 0};
  for (const Split& party : parties) {
    lanes.active |= party.lanes;
    for (std::size_t i = 0; i < joint.inputs.size(); ++i) {
      move_lanes(lanes, joint.inputs[i], warp.lanes, instruction_of(party)->inputs[i], party.lanes);
    }
  }
  joint.execute(joint, lanes);
  for (const Split& party : parties) {
    for (std::size_t i = 0; i < instruction_of(party)->outputs.size(); ++i) {
      move_lanes(warp.lanes, instruction_of(party)->outputs[i], lanes, joint.outputs[i], party.lanes);
    }
  }
}

/// When the last of the operands comes, and whether any lacks a value.
RegisterState exchanged_operands(const Warp& warp, const std::vector<Split>& parties) {
  RegisterState all{std::max(warp.held, Readiness(warp.issued, Stall::kDependency)), {}};
  for (const Split& party : parties) {
    for (const std::uint32_t index : warp.steps[party.pc].read()) {
      const RegisterState& operand = warp.scoreboard[index];
      all.ready = std::max(all.ready, operand.ready);
      all.unknown.add(operand.unknown.lanes & party.lanes, operand.unknown.origin);
    }
  }
  return all;
}

}  // namespace

bool exchange_across_paths(Warp& warp) {
  const ptx::Instruction& own = *warp.steps[warp.pc].instruction;
  if (!are_one_exchange(own, own) || warp.loads_out != 0) {
    return false;
  }
  const std::vector<Split> parties = parties_to_exchange(warp);
  if (parties.empty()) {
    return false;
  }
  exchange_values(warp, parties);

  const RegisterState operands = exchanged_operands(warp, parties);
  const Readiness done(operands.ready.tick() + warp.steps[warp.pc].latency, operands.ready.cause());
  for (const Split& party : parties) {
    for (const std::uint32_t index : warp.steps[party.pc].written()) {
      RegisterState& result = warp.scoreboard[index];
      result.ready = std::max(result.ready, done);
      result.unknown.lanes &= ~party.lanes;
      result.unknown.add(party.lanes, operands.unknown.origin);
    }
    for (Split& split : warp.others) {
      split.lanes &= ~party.lanes;
    }
    warp.set_aside({party.pc + 1, party.lanes});
  }
  std::erase_if(warp.others, [](const Split& split) { return split.lanes == 0; });
  return true;
}

}  // namespace systole::sm
