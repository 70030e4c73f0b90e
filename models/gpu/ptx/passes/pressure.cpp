#include <algorithm>
#include <array>
#include <systole/ptx/passes/pressure.hpp>

namespace systole::ptx::passes {
namespace {

/// The stack pointer, the two that the hardware keeps, and gaps left by aligning. Fitted: see docs/ptx-passes.md.
constexpr unsigned kOverhead = 4;

/// The most registers with which 64, 48, 40... warps fit in an SM's 65,536. The counts from ptxas gather at these.
constexpr std::array<unsigned, 11> kOccupancySteps{32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255};

/// Whether the uniform datapath could do it, given inputs that are the same in every lane.
bool may_be_uniform(const Instruction& instruction) {
  if (const auto* read = std::get_if<ReadSpecial>(&instruction.action)) {
    return (read->which >= Special::kBlockSizeX && read->which <= Special::kExplicitCluster) || is_free(instruction);
  }
  if (const auto* load = std::get_if<Load>(&instruction.action)) {
    return load->place.space == Space::kParameter || load->place.space == Space::kConstant;
  }
  const Pipe pipe = instruction.cost.pipe;
  return forgets(instruction) || (is<Compute>(instruction) && instruction.company == Company::kNone &&
                                  (pipe == Pipe::kNone || pipe == Pipe::kInteger || pipe == Pipe::kMultiply));
}

/// What is the same in every lane stays in the constant bank or in a uniform register.
std::vector<int> weights_of(const FlowGraph& graph) {
  std::vector<std::vector<const Instruction*>> readers(graph.registers());
  std::vector<const Instruction*> varying;
  for_each_instruction(graph, [&](const Instruction& instruction) {
    if (may_be_uniform(instruction)) {
      for_each_read(instruction, [&](const Operand& reg) { readers[reg.index].push_back(&instruction); });
    } else {
      varying.push_back(&instruction);
    }
  });
  std::vector<int> weights(graph.registers());
  while (!varying.empty()) {
    const Instruction& instruction = *varying.back();
    varying.pop_back();
    for (const Operand& reg : instruction.outputs) {
      weights[reg.index] = reg.width == Width::kWide ? 2 : static_cast<int>(reg.width == Width::kNarrow);
      varying.insert(varying.end(), readers[reg.index].begin(), readers[reg.index].end());
      readers[reg.index].clear();
    }
  }
  return weights;
}

}  // namespace

Pressure::Pressure(const FlowGraph& graph) : live_(liveness_of(graph)), weights_(weights_of(graph)) {}

unsigned Pressure::peak(const FlowGraph& graph) const {
  int peak = 0;
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    peak = std::max(peak, along(graph.blocks[label], label).peak());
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
