#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <systole/ptx/kernel.hpp>
#include <systole/ptx/routine.hpp>
#include <tuple>
#include <vector>

namespace systole::ptx::toy {

/// The words that have been stored, by whether they are in shared memory and by address.
using Memory = std::map<std::pair<bool, std::uint64_t>, std::uint32_t>;

inline std::uint64_t get(const Lanes& lanes, const Operand& operand, unsigned lane) {
  if (operand.width == Width::kPredicate) {
    return *lanes.at<LaneMask>(operand) >> lane & 1U;
  }
  return operand.width == Width::kWide ? lanes.at<std::uint64_t>(operand)[lane]
                                       : lanes.at<std::uint32_t>(operand)[lane];
}

inline void set(const Lanes& lanes, const Operand& operand, unsigned lane, std::uint64_t value) {
  if (operand.width == Width::kPredicate) {
    LaneMask& mask = *lanes.at<LaneMask>(operand);
    mask = (mask & ~(1U << lane)) | static_cast<LaneMask>(value & 1U) << lane;
  } else if (operand.width == Width::kWide) {
    lanes.at<std::uint64_t>(operand)[lane] = value;
  } else {
    lanes.at<std::uint32_t>(operand)[lane] = static_cast<std::uint32_t>(value);
  }
}

using Tables = std::vector<std::vector<std::uint32_t>>;
inline constexpr std::uint32_t kGone = ~0U;

/// Runs an instruction for one lane, and says where that goes: `next`, unless it branches or exits.
inline std::uint32_t step(const Instruction& instruction, Lanes lanes, unsigned lane, const Tables& tables,
                          Memory& memory, std::uint32_t next) {
  if (instruction.guard && (get(lanes, *instruction.guard, lane) != 0) == instruction.guard_negated) {
    return next;
  }
  const auto input = [&](std::size_t i) { return get(lanes, instruction.inputs[i], lane); };
  const auto word_at = [&](const Place& place) {
    const std::uint64_t sum = input(0) + static_cast<std::uint64_t>(place.offset);
    const bool wide = instruction.inputs[0].width == Width::kWide;
    return std::pair(place.space == Space::kShared, wide ? sum : static_cast<std::uint32_t>(sum));
  };
  const Action& action = instruction.action;
  if (instruction.execute != nullptr) {
    lanes.active = 1U << lane;
    instruction.execute(instruction, lanes);
  } else if (std::holds_alternative<ReadSpecial>(action)) {
    set(lanes, instruction.outputs[0], lane, lane);
  } else if (const auto* load = std::get_if<Load>(&action)) {
    auto address = word_at(load->place);
    if (address.second % (4 * instruction.outputs.size()) != 0) {
      throw Fault("misaligned load");
    }
    for (const Operand& output : instruction.outputs) {
      const auto word = memory.find(address);
      set(lanes, output, lane, word != memory.end() ? word->second : address.second * 77);
      address.second += 4;
    }
  } else if (const auto* store = std::get_if<Store>(&action)) {
    memory[word_at(store->place)] = static_cast<std::uint32_t>(input(1));
  } else if (const auto* branch = std::get_if<Branch>(&action)) {
    return branch->target;
  } else if (const auto* jump = std::get_if<Jump>(&action)) {
    return tables.at(jump->table).at(input(0));
  }
  return std::holds_alternative<Exit>(action) ? kGone : next;
}

/// What a routine means: each lane alone, with storage of its own for every register.
inline Memory meaning_of(Routine routine) {
  constexpr std::uint32_t kSlot = kLanes * 8;
  AlignedVector<std::byte> registers(routine.registers.size() * kSlot);
  AlignedVector<std::byte> constants(routine.constants.size() * kSlot);
  const Lanes lanes{.files = {registers.data(), constants.data()}};
  const auto place = [&](Operand& operand) {
    operand.offset = operand.index * kSlot;
    for (unsigned lane = 0; operand.constant && lane < kLanes; ++lane) {
      set(lanes, operand, lane, routine.constants[operand.index].second);
    }
  };
  for (Routine::Block& block : routine.blocks) {
    for (Instruction& instruction : block.code) {
      std::ranges::for_each(instruction.inputs, place);
      std::ranges::for_each(instruction.outputs, place);
      if (instruction.guard) {
        place(*instruction.guard);
      }
    }
  }
  Memory memory;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (std::uint32_t label = 0; label < routine.blocks.size();) {
      for (const Instruction& instruction : routine.blocks[label++].code) {
        label = step(instruction, lanes, lane, routine.jump_tables, memory, label);
      }
    }
  }
  return memory;
}

struct Run {
  Memory memory;
  std::map<std::uint32_t, unsigned> issues;  ///< By line.
};

/// A warp that always runs its lanes with the lowest index, and starts with rubbish in its registers.
inline Run run(Code code) {
  AlignedVector<std::byte> registers(code.register_file.count(), std::byte{0xa5});
  const Lanes lanes{.files = {registers.data(), code.constants.data()}};
  Run run;
  std::array<std::uint32_t, kLanes> at{};
  for (std::uint32_t index = 0; index != kGone; index = std::ranges::min(at)) {
    const Instruction& instruction = code.instructions.at(index);
    ++run.issues[instruction.line];
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      if (at[lane] == index) {
        at[lane] = step(instruction, lanes, lane, code.jump_tables, run.memory, index + 1);
      }
    }
  }
  return run;
}

}  // namespace systole::ptx::toy
