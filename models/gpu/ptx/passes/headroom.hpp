#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <systole/ptx/passes/flow_graph.hpp>
#include <unordered_map>
#include <vector>

namespace systole::ptx::passes {

/// The pressure all along a block, if whatever has not been scheduled yet stays in its given order. A free instruction
/// is part of those that read it, so they hold its inputs and it holds nothing.
class Headroom {
 public:
  Headroom(const Block& block, std::span<const std::uint32_t> live_in, std::span<const std::uint32_t> live_out,
           std::span<const int> weights);

  /// What issuing this instruction now would add.
  int growth(std::uint32_t instruction) const;

  /// After that instruction.
  int pressure_at(std::uint32_t instruction) const { return pressure_[instruction]; }

  int peak() const { return pressure_.empty() ? 0 : std::ranges::max(pressure_); }

  /// It issues ahead of those from `first` on.
  void issue(std::uint32_t instruction, std::uint32_t first);

 private:
  struct Value {
    int weight = 0;
    std::uint32_t users = 0;  ///< Not yet issued. What leaves the block has one more.
    bool held = false;
  };

  using Values = std::vector<std::uint32_t>;
  using Holdings = std::unordered_map<std::uint32_t, Values>;  ///< By register.

  std::uint32_t add_value(int weight, bool held);
  void count_user(const Values& values);
  Values follow(const Instruction& instruction, Holdings& holdings, std::span<const int> weights);

  std::vector<Value> values_;
  std::vector<Values> used_;  ///< The values that each instruction reads or writes.
  std::vector<int> pressure_;
};

}  // namespace systole::ptx::passes
