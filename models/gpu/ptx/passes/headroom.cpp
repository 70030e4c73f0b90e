#include <algorithm>
#include <systole/ptx/passes/headroom.hpp>
#include <unordered_map>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// Bounds the work for a long chain of free instructions. No machine instruction has more sources.
constexpr std::size_t kMostHeldThroughOne = 3;

}  // namespace

Headroom::Headroom(const Block& block, std::span<const std::uint32_t> live_in, std::span<const std::uint32_t> live_out,
                   std::span<const int> weights) {
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> held_by;
  const auto add_value = [&](std::uint32_t reg, bool held) {
    held_by[reg] = {static_cast<std::uint32_t>(values_.size())};
    values_.push_back({.weight = weights[reg], .held = held});
  };
  int pressure = 0;
  for (const std::uint32_t reg : live_in) {
    add_value(reg, true);
    pressure += weights[reg];
  }
  for (const Instruction& instruction : block.code) {
    std::vector<std::uint32_t> used;
    const auto use = [&](const Operand& reg) {
      const std::vector<std::uint32_t>& held = held_by[reg.index];
      used.insert(used.end(), held.begin(), held.end());
    };
    for_each_read(instruction, use);
    if (is_free(instruction)) {
      used.resize(std::min(used.size(), kMostHeldThroughOne));
      for (const Operand& reg : instruction.outputs) {
        held_by[reg.index] = used;
      }
      used_.emplace_back();
      continue;
    }
    for (const Operand& reg : instruction.outputs) {
      if (!instruction.guard || held_by[reg.index].empty()) {
        add_value(reg.index, false);
      }
      use(reg);
    }
    std::ranges::sort(used);
    used.erase(std::unique(used.begin(), used.end()), used.end());
    for (const std::uint32_t value : used) {
      ++values_[value].users;
    }
    used_.push_back(std::move(used));
  }
  for (const std::uint32_t reg : live_out) {
    for (const std::uint32_t value : held_by[reg]) {
      ++values_[value].users;
    }
  }

  const std::vector<Value> at_start = values_;
  for (std::uint32_t instruction = 0; instruction < used_.size(); ++instruction) {
    pressure_.push_back(pressure += growth(instruction));
    issue(instruction, instruction);
  }
  values_ = at_start;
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
