#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <cstring>
#include <map>
#include <systole/gpu/sampling/scout.hpp>
#include <utility>

namespace systole::sampling {
namespace {

constexpr std::uint64_t kMostEffort = 200'000'000;

template <class Action>
const Action* action_as(const ptx::Instruction& instruction) {
  return std::get_if<Action>(&instruction.action);
}

bool leaves(const ptx::Instruction& instruction) {
  return action_as<ptx::Exit>(instruction) != nullptr || action_as<ptx::Trap>(instruction) != nullptr ||
         action_as<ptx::Branch>(instruction) != nullptr || action_as<ptx::Jump>(instruction) != nullptr;
}

/// One step backwards: from the registers that steer after an instruction to those that do before it.
bool steers(const ptx::Instruction& instruction, boost::dynamic_bitset<>& needed) {
  if (!leaves(instruction) && action_as<ptx::SampledBound>(instruction) == nullptr &&
      std::ranges::none_of(instruction.outputs,
                           [&](const ptx::Operand& output) { return needed.test(output.index); })) {
    return false;
  }
  for (const ptx::Operand& output : instruction.outputs) {
    needed[output.index] &= instruction.guard.has_value();
  }
  const auto need = [&](const ptx::Operand& operand) {
    if (!operand.constant) {
      needed.set(operand.index);
    }
  };
  if (action_as<ptx::Mbarrier>(instruction) == nullptr) {
    std::ranges::for_each(instruction.inputs, need);
  }
  if (instruction.guard) {
    need(*instruction.guard);
  }
  return true;
}

}  // namespace

std::size_t global_bytes(const ptx::Instruction& instruction) {
  if (const auto* load = std::get_if<ptx::Load>(&instruction.action)) {
    return load->place.space <= ptx::Space::kGlobal ? load->element_size * instruction.outputs.size() : 0;
  }
  const auto* store = std::get_if<ptx::Store>(&instruction.action);
  const bool global = store != nullptr && store->place.space <= ptx::Space::kGlobal;
  return global ? store->element_size * (instruction.inputs.size() - 1) : 0;
}

Scout::Scout(const sm::Grid& grid, DeviceMemory& memory)
    : grid_(grid), code_(grid.kernel().code), memory_(memory), file_(code_.register_file.count()) {
  // Instructions only read the constants.
  lanes_ = {{file_.data(), const_cast<std::byte*>(code_.constants.data())}, 1};
  for (const ptx::Instruction& instruction : code_.instructions) {
    bytes_before_.push_back(bytes_before_.back() + global_bytes(instruction));
    if (const auto* bound = action_as<ptx::SampledBound>(instruction)) {
      marks_.at(bound->level) = true;
    }
  }
  find_steering();
}

void Scout::find_steering() {
  const auto size = static_cast<std::uint32_t>(code_.instructions.size());
  const boost::dynamic_bitset<> none(code_.registers);
  std::map<std::uint32_t, boost::dynamic_bitset<>> needed_at;
  for (const ptx::Instruction& instruction : code_.instructions) {
    if (const auto* branch = action_as<ptx::Branch>(instruction)) {
      needed_at.emplace(branch->target, none);
    }
  }
  next_steering_.assign(size + 1, size);
  for (bool changed = true; std::exchange(changed, false);) {
    boost::dynamic_bitset<> needed = none;
    for (std::uint32_t pc = size; pc-- > 0;) {
      const ptx::Instruction& instruction = code_.instructions[pc];
      if (leaves(instruction) && !instruction.guard) {
        needed.reset();
      }
      if (const auto* branch = action_as<ptx::Branch>(instruction)) {
        needed |= needed_at.at(branch->target);
      }
      next_steering_[pc] = steers(instruction, needed) ? pc : next_steering_[pc + 1];
      if (const auto label = needed_at.find(pc); label != needed_at.end() && label->second != needed) {
        label->second = needed;
        changed = true;
      }
    }
  }
}

std::uint64_t Scout::get(const ptx::Operand& operand) const {
  return operand.width == ptx::Width::kWide ? *lanes_.at<std::uint64_t>(operand) : *lanes_.at<std::uint32_t>(operand);
}

void Scout::set(const ptx::Operand& operand, std::uint64_t bits) const {
  std::memcpy(lanes_.at<std::byte>(operand), &bits, operand.width == ptx::Width::kWide ? 8 : 4);
}

bool Scout::load(const ptx::Instruction& instruction, const ptx::Load& action) {
  const Address address = get(instruction.inputs[0]) + static_cast<Address>(action.place.offset);
  std::array<std::byte, 32> bytes{};
  const auto wanted = std::span(bytes).first(action.element_size * instruction.outputs.size());
  if (action.place.space == ptx::Space::kParameter || action.place.space == ptx::Space::kConstant) {
    const auto& all =
        action.place.space == ptx::Space::kParameter ? grid_.launch.parameters : grid_.kernel().constant_bank;
    if (address > all.size() || wanted.size() > all.size() - address) {
      return false;
    }
    std::memcpy(wanted.data(), &all[address], wanted.size());
  } else {
    const DeviceMemory::Buffer* buffer = memory_.find(address, wanted.size());
    if (buffer == nullptr || buffer->unknown != 0 || !memory_.window().holds(address)) {
      return false;
    }
    memory_.read(address, wanted);
  }
  const unsigned spare = 64U - 8U * action.element_size;
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &wanted[i * action.element_size], action.element_size);
    set(instruction.outputs[i],
        action.sign_extends ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits << spare) >> spare) : bits);
  }
  return true;
}

bool Scout::evaluate(const ptx::Instruction& instruction, const ptx::Dim3& block, unsigned warp) {
  if (action_as<ptx::Compute>(instruction) != nullptr) {
    instruction.execute(instruction, lanes_);
    return true;
  }
  if (const auto* special = action_as<ptx::ReadSpecial>(instruction)) {
    set(instruction.outputs[0], sm::special_value(special->which, grid_, block, warp, 0));
    return special->which <= ptx::Special::kWarp;
  }
  if (const auto* mbarrier = action_as<ptx::Mbarrier>(instruction)) {
    set(instruction.outputs[0], ptx::kAllLanes);  // Every wait ends.
    return mbarrier->step >= ptx::Mbarrier::Step::kTestState;
  }
  const auto* action = action_as<ptx::Load>(instruction);
  return action != nullptr && load(instruction, *action);
}

std::optional<Outlook> Scout::follow(const ptx::Dim3& block, unsigned warp) {
  Outlook outlook;
  std::array<bool, sm::kLoopLevels> seen{};
  const bool marked = marks_ != seen;
  for (std::uint32_t pc = 0; ++effort_ < kMostEffort;) {
    outlook.path += marked ? 0 : next_steering_[pc] - pc + 1;
    outlook.bytes += marked ? 0 : bytes_before_[next_steering_[pc]] - bytes_before_[pc];
    pc = next_steering_[pc];
    const ptx::Instruction& instruction = code_.instructions.at(pc++);
    if (instruction.guard && ((get(*instruction.guard) & 1U) != 0) == instruction.guard_negated) {
      continue;
    }
    if (const auto* branch = action_as<ptx::Branch>(instruction)) {
      pc = branch->target;
    } else if (action_as<ptx::Exit>(instruction) != nullptr) {
      return outlook;
    } else if (const auto* bound = action_as<ptx::SampledBound>(instruction)) {
      outlook.steps[bound->level] =
          static_cast<std::uint32_t>(sm::steps_omitted(static_cast<std::int32_t>(get(instruction.inputs[0])),
                                                       static_cast<std::int32_t>(get(instruction.inputs[1])), 0));
      set(instruction.outputs[0], get(instruction.inputs[0]));
      seen[bound->level] = true;
      if (seen == marks_) {
        return outlook;
      }
    } else if (!evaluate(instruction, block, warp)) {
      break;
    }
  }
  return std::nullopt;
}

std::optional<Outlook> Scout::explore(const ptx::Dim3& block) {
  // Some warps of a specialised kernel have nothing to do, but hardly both the first and the last.
  const std::optional<Outlook> first = follow(block, 0);
  const bool idle = first && (marks_[0] || marks_[1]) && first->steps[marks_[0] ? 0 : 1] == 0;
  return !first || idle ? follow(block, grid_.needs.warps() - 1) : first;
}

}  // namespace systole::sampling
