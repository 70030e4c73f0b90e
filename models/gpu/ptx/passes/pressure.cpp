#include <algorithm>
#include <array>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/pressure.hpp>

namespace systole::ptx::passes {
namespace {

/// The stack pointer, the two that the hardware keeps, and gaps left by aligning. Fitted: see docs/ptx-passes.md.
constexpr unsigned kOverhead = 4;

/// The most registers with which 64, 48, 40... warps fit in an SM's 65,536. The counts from ptxas gather at these.
constexpr std::array<unsigned, 11> kOccupancySteps{32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255};

}  // namespace

std::vector<int> weights_of(const FlowGraph& graph) {
  std::vector<int> weights(graph.registers());
  for_each_instruction(graph, [&](const Instruction& instruction) {
    // What is free and comes from the constant bank alone stays there.
    const auto weighs = [&](const Operand& input) { return !input.constant && weights[input.index] > 0; };
    if (forgets(instruction) || (is_free(instruction) && instruction.idiom != Idiom::kMove &&
                                 std::ranges::none_of(instruction.inputs, weighs))) {
      return;
    }
    for (const Operand& reg : instruction.outputs) {
      weights[reg.index] = reg.width == Width::kWide ? 2 : static_cast<int>(reg.width == Width::kNarrow);
    }
  });
  return weights;
}

unsigned peak_pressure(const FlowGraph& graph) {
  const std::vector<int> weights = weights_of(graph);
  const std::vector<Life> lives = lives_of(graph);
  std::vector<int> changes;
  for (std::size_t reg = 0; reg < lives.size(); ++reg) {
    for (const Span& span : lives[reg]) {
      changes.resize(std::max<std::size_t>(changes.size(), span.end + 1));
      changes[span.start] += weights[reg];
      changes[span.end] -= weights[reg];
    }
  }
  int pressure = 0;
  int peak = 0;
  for (const int change : changes) {
    pressure += change;
    peak = std::max(peak, pressure);
  }
  return static_cast<unsigned>(peak);
}

unsigned machine_registers_for(unsigned pressure) { return pressure + kOverhead; }

unsigned pressure_limit(unsigned pressure, unsigned register_budget) {
  const auto* step = std::ranges::lower_bound(kOccupancySteps, machine_registers_for(pressure));
  const unsigned registers = step == kOccupancySteps.end() ? register_budget : std::min(*step, register_budget);
  return registers - std::min(registers, kOverhead);
}

}  // namespace systole::ptx::passes
