#include <algorithm>
#include <systole/ptx/passes/headroom.hpp>

namespace systole::ptx::passes {
namespace {

/// Bounds the work for a long chain of free instructions. No machine instruction has more sources.
constexpr std::size_t kMostHeldThroughOne = 3;

}  // namespace

Headroom::Headroom(const Block& block, std::span<const std::uint32_t> live_in, std::span<const std::uint32_t> live_out,
                   std::span<const int> weights) {
  Holdings holdings;
  for (const Instruction& instruction : block.code) {
    for_each_register(instruction, [&](const Operand& reg) {
      const auto [holding, added] = holdings.try_emplace(reg.index);
      if (added && std::ranges::binary_search(live_in, reg.index)) {
        holding->second = {add_value(weights[reg.index], true)};
      }
    });
    used_.push_back(follow(instruction, holdings, weights));
    count_user(used_.back());
  }
  for (const auto& [reg, values] : holdings) {
    if (std::ranges::binary_search(live_out, reg)) {
      count_user(values);
    }
  }

  int pressure = 0;
  for (const std::uint32_t reg : live_in) {
    pressure += weights[reg];
  }
  const std::vector<Value> at_start = values_;
  for (std::uint32_t instruction = 0; instruction < used_.size(); ++instruction) {
    pressure += growth(instruction);
    pressure_.push_back(pressure);
    issue(instruction, instruction);
  }
  values_ = at_start;
}

std::uint32_t Headroom::add_value(int weight, bool held) {
  values_.push_back({.weight = weight, .held = held});
  return static_cast<std::uint32_t>(values_.size() - 1);
}

void Headroom::count_user(const Values& values) {
  for (const std::uint32_t value : values) {
    ++values_[value].users;
  }
}

Headroom::Values Headroom::follow(const Instruction& instruction, Holdings& holdings, std::span<const int> weights) {
  Values used;
  const auto use = [&](const Operand& reg) {
    const Values& held = holdings[reg.index];
    used.insert(used.end(), held.begin(), held.end());
  };
  for_each_read(instruction, use);
  if (is_free(instruction)) {
    used.resize(std::min(used.size(), kMostHeldThroughOne));
    for (const Operand& reg : instruction.outputs) {
      holdings[reg.index] = used;
    }
    return {};
  }
  for (const Operand& reg : instruction.outputs) {
    if (!instruction.guard || holdings[reg.index].empty()) {
      holdings[reg.index] = {add_value(weights[reg.index], false)};
    }
    use(reg);
  }
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  return used;
}

int Headroom::growth(std::uint32_t instruction) const {
  int growth = 0;
  for (const std::uint32_t index : used_[instruction]) {
    const Value& value = values_[index];
    growth += (value.users > 1 ? value.weight : 0) - (value.held ? value.weight : 0);
  }
  return growth;
}

void Headroom::issue(std::uint32_t instruction, std::uint32_t first) {
  const int added = growth(instruction);
  for (std::uint32_t passed = first; passed < instruction; ++passed) {
    pressure_[passed] += added;
  }
  for (const std::uint32_t index : used_[instruction]) {
    values_[index].held = true;
    --values_[index].users;
  }
}

}  // namespace systole::ptx::passes
