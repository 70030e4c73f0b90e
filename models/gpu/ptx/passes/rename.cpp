#include <algorithm>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <unordered_map>
#include <utility>

namespace systole::ptx::passes {
namespace {

bool same_guard(const Instruction& a, const Instruction& b, bool opposite) {
  return a.guard == b.guard && (a.guard_negated != b.guard_negated) == opposite;
}

/// Finds the guarded writes whose other lanes nobody reads: the temporaries of a guarded statement, and the first of
/// two writes under opposite guards. Otherwise these would seem to live all round their loop.
class StaleLanes {
 public:
  explicit StaleLanes(const FlowGraph& graph) : home_(graph.registers(), kNowhere) {
    for (Label label = 0; label < graph.blocks.size(); ++label) {
      for (const Instruction& instruction : graph.blocks[label].code) {
        for_each_register(instruction, [&](const Operand& reg) {
          home_[reg.index] = home_[reg.index] == kNowhere || home_[reg.index] == label ? label : kMany;
        });
      }
    }
  }

  void mark(Block& block) {
    uses_.clear();
    for (std::size_t at = 0; at < block.code.size(); ++at) {
      follow(block.code, at);
    }
    std::vector<Instruction> code;
    for (std::size_t at = 0; at < block.code.size(); ++at) {
      Instruction& instruction = block.code[at];
      for (const Operand& reg : instruction.outputs) {
        const Use& use = uses_[reg.index];
        const bool local = home_[reg.index] != kMany;
        if (!instruction.guard || use.first != at || use.exposed || !(use.covered || local)) {
          continue;
        }
        if (instruction.idiom != Idiom::kNone && !use.covered) {
          instruction.guard.reset();
        } else {
          code.push_back(forget(reg));
        }
      }
      code.push_back(std::move(instruction));
    }
    block.code = std::move(code);
  }

 private:
  static constexpr Label kMany = kNowhere - 1;

  struct Use {
    std::size_t first = 0;    ///< The first instruction of the block that names it.
    std::size_t written = 0;  ///< 1 + the last so far that writes it.
    bool exposed = false;     ///< A lane may have been read that the block had not written.
    bool covered = false;     ///< Every lane has been written.
  };

  void follow(const std::vector<Instruction>& code, std::size_t at) {
    const Instruction& instruction = code[at];
    const auto use_of = [&](const Operand& reg) -> Use& {
      return uses_.try_emplace(reg.index, Use{.first = at}).first->second;
    };
    const auto shares_guard = [&](const Use& use, bool opposite) {
      return use.written > 0 && instruction.guard && !instruction.guard->constant &&
             same_guard(code[use.first], instruction, opposite) && use_of(*instruction.guard).written <= use.first;
    };
    for_each_read(instruction, [&](const Operand& reg) {
      Use& use = use_of(reg);
      use.exposed |= !use.covered && (instruction.company != Company::kNone || !shares_guard(use, false));
    });
    for (const Operand& reg : instruction.outputs) {
      Use& use = use_of(reg);
      use.covered |= !instruction.guard || shares_guard(use, true);
      use.written = at + 1;
    }
  }

  std::vector<Label> home_;  ///< The only block that names each register.
  std::unordered_map<std::uint32_t, Use> uses_;
};

/// An instruction that updates a register in place goes on with its name, as an accumulator must.
bool starts_value(const Instruction& instruction, const Operand& reg) {
  return !instruction.guard && std::ranges::find(instruction.inputs, reg) == instruction.inputs.end();
}

void rename_within(FlowGraph& graph, Block& block, const std::vector<std::uint32_t>& live_out,
                   const std::vector<bool>& once) {
  std::unordered_map<std::uint32_t, const Operand*> last_start;
  for (const Instruction& instruction : block.code) {
    for (const Operand& reg : instruction.outputs) {
      if (!once[reg.index] && starts_value(instruction, reg)) {
        last_start[reg.index] = &reg;
      }
    }
  }
  std::unordered_map<std::uint32_t, Operand> names;
  const auto rename = [&](Operand& reg) {
    if (const auto name = names.find(reg.index); name != names.end()) {
      reg = name->second;
    }
  };
  std::vector<bool> starts;
  for (Instruction& instruction : block.code) {
    starts.clear();
    for (const Operand& reg : instruction.outputs) {
      starts.push_back(!once[reg.index] && starts_value(instruction, reg));
    }
    for_each_read(instruction, rename);
    for (std::size_t i = 0; i < starts.size(); ++i) {
      Operand& reg = instruction.outputs[i];
      if (starts[i]) {
        const bool leaves = last_start[reg.index] == &reg && std::ranges::binary_search(live_out, reg.index);
        names[reg.index] = leaves ? reg : graph.values.add_register(reg.width);
      }
      rename(reg);
    }
  }
}

}  // namespace

void rename_temporaries(FlowGraph& graph) {
  StaleLanes stale(graph);
  for (Block& block : graph.blocks) {
    if (std::ranges::any_of(block.code, [](const Instruction& one) { return one.guard && !one.outputs.empty(); })) {
      stale.mark(block);
    }
  }
  const Liveness live = liveness_of(graph);
  const std::vector<bool> once = written_once(graph, live);
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    rename_within(graph, graph.blocks[label], live.out[label], once);
  }
}

}  // namespace systole::ptx::passes
