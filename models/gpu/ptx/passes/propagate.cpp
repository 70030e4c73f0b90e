#include <algorithm>
#include <map>
#include <systole/ptx/passes/evaluate.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// Machine code has 24 bits for an address's offset.
constexpr std::int64_t kOffsetReach = 1 << 23;

class Propagator {
 public:
  explicit Propagator(FlowGraph& graph)
      : graph_(graph), once_(written_once(graph)), written_(graph.registers()), sums_(graph.registers()) {}

  void run(Block& block) {
    block_start_ = now_;
    specials_.clear();
    std::vector<Instruction> kept;
    kept.reserve(block.code.size());
    for (Instruction& instruction : block.code) {
      ++now_;
      if (resolve_guard(instruction)) {
        replace_inputs(instruction);
        simplify(instruction);
        reuse_special(instruction);
        note_outputs(instruction);
        kept.push_back(std::move(instruction));
      }
    }
    block.code = std::move(kept);
  }

 private:
  /// What a register was given: another operand and a constant term, which is 0 for a copy.
  struct Sum {
    Operand base;
    std::uint64_t term = 0;
    std::uint32_t time = 0;
  };

  const Sum* sum_in(const Operand& reg) const {
    if (reg.constant || sums_[reg.index].time == 0 || sums_[reg.index].time != written_[reg.index]) {
      return nullptr;
    }
    const Sum& sum = sums_[reg.index];
    const bool everywhere = once_[reg.index] && (sum.base.constant || once_[sum.base.index]);
    const bool here = sum.time > block_start_ && (sum.base.constant || written_[sum.base.index] < sum.time);
    return everywhere || here ? &sum : nullptr;
  }

  void replace_copy(Operand& operand) const {
    if (const Sum* sum = sum_in(operand); sum != nullptr && sum->term == 0) {
      operand = sum->base;
    }
  }

  /// Whether the instruction can ever act.
  bool resolve_guard(Instruction& instruction) const {
    if (!instruction.guard) {
      return true;
    }
    replace_copy(*instruction.guard);
    if (!instruction.guard->constant) {
      return true;
    }
    const auto mask = static_cast<LaneMask>(graph_.bits_of(*instruction.guard));
    const LaneMask acting = instruction.guard_negated ? ~mask : mask;
    if (acting == kAllLanes) {
      instruction.guard.reset();
      instruction.guard_negated = false;
    }
    return acting != 0;
  }

  void replace_inputs(Instruction& instruction) const {
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      Operand& input = instruction.inputs[i];
      if (is<GroupProduct>(instruction) && std::ranges::count(instruction.outputs, input) > 0) {
        continue;
      }
      replace_copy(input);
      const Sum* sum = sum_in(input);
      std::int64_t* offset = sum != nullptr ? offset_of(instruction, i) : nullptr;
      if (offset == nullptr) {
        continue;
      }
      const std::uint64_t total = static_cast<std::uint64_t>(*offset) + sum->term;
      const auto folded =
          input.width == Width::kWide ? static_cast<std::int64_t>(total) : static_cast<std::int32_t>(total);
      if (folded >= -kOffsetReach && folded < kOffsetReach) {
        *offset = folded;
        input = sum->base;
      }
    }
  }

  void simplify(Instruction& instruction) {
    if (!is<Compute>(instruction) || instruction.company != Company::kNone || instruction.outputs.size() != 1 ||
        instruction.inputs.empty() || is_move(instruction)) {
      return;
    }
    const auto constants = std::ranges::count_if(instruction.inputs, &Operand::constant);
    if (constants == std::ssize(instruction.inputs)) {
      if (const std::optional<std::uint64_t> value = value_with(instruction, 0)) {
        turn_into_move(instruction, graph_.values.constant(instruction.outputs[0].width, *value));
      }
    } else if (constants == 1 && instruction.inputs.size() == 2) {
      join_terms(instruction);
      const Operand& reg = instruction.inputs[instruction.inputs[0].constant ? 1 : 0];
      if (reg.width == instruction.outputs[0].width && is_identity(instruction)) {
        turn_into_move(instruction, reg);
      }
    }
  }

  /// The result if each register among the inputs held `bits`.
  std::optional<std::uint64_t> value_with(const Instruction& instruction, std::uint64_t bits) const {
    std::vector<std::uint64_t> values;
    values.reserve(instruction.inputs.size());
    for (const Operand& input : instruction.inputs) {
      values.push_back(input.constant ? graph_.bits_of(input) : bits);
    }
    return evaluate(instruction, values);
  }

  /// (a + 1) + 2 is a + 3.
  void join_terms(Instruction& instruction) {
    if (instruction.idiom != Idiom::kAdd) {
      return;
    }
    std::vector<Operand>& inputs = instruction.inputs;
    if (inputs[0].constant) {
      std::swap(inputs[0], inputs[1]);
    }
    if (const Sum* sum = sum_in(inputs[0])) {
      inputs = {sum->base, graph_.values.constant(inputs[1].width, sum->term + graph_.bits_of(inputs[1]))};
    }
  }

  /// For an instruction with a register and a constant.
  bool is_identity(const Instruction& instruction) const {
    const Operand& second = instruction.inputs[1];
    const std::uint64_t ones = instruction.outputs[0].width == Width::kWide ? ~std::uint64_t{0} : kAllLanes;
    switch (instruction.idiom) {
      case Idiom::kAdd:
      case Idiom::kSubtract:
      case Idiom::kShiftLeft:
        return second.constant && graph_.bits_of(second) == 0;
      case Idiom::kLogic:
      case Idiom::kOr:
        return value_with(instruction, 0) == 0 && value_with(instruction, ones) == ones;
      default:
        return false;
    }
  }

  /// Each block need read a special register only once.
  void reuse_special(Instruction& instruction) {
    const auto* read = std::get_if<ReadSpecial>(&instruction.action);
    if (read == nullptr || reads_clock(instruction) || !once_[instruction.outputs[0].index]) {
      return;
    }
    const auto [first, added] = specials_.try_emplace(read->which, instruction.outputs[0]);
    if (!added && first->second.width == instruction.outputs[0].width) {
      instruction.action = Compute{};
      turn_into_move(instruction, first->second);
    }
  }

  std::optional<Sum> sum_made_by(const Instruction& instruction) const {
    const std::vector<Operand>& inputs = instruction.inputs;
    if (is_move(instruction)) {
      return Sum{.base = inputs[0], .time = now_};
    }
    const bool adds = instruction.idiom == Idiom::kAdd;
    if ((!adds && instruction.idiom != Idiom::kSubtract) || !inputs[1].constant) {
      return std::nullopt;
    }
    const Sum* earlier = sum_in(inputs[0]);
    const Sum start = earlier != nullptr ? *earlier : Sum{.base = inputs[0]};
    const std::uint64_t term = graph_.bits_of(inputs[1]);
    return Sum{.base = start.base, .term = adds ? start.term + term : start.term - term, .time = now_};
  }

  void note_outputs(const Instruction& instruction) {
    if (const std::optional<Sum> sum = sum_made_by(instruction); sum && !instruction.guard) {
      sums_[instruction.outputs[0].index] = *sum;
    }
    for (const Operand& reg : instruction.outputs) {
      written_[reg.index] = now_;
    }
  }

  FlowGraph& graph_;
  std::vector<bool> once_;
  std::vector<std::uint32_t> written_;  ///< When last, counting instructions from 1.
  std::vector<Sum> sums_;
  std::map<Special, Operand> specials_;
  std::uint32_t block_start_ = 0;
  std::uint32_t now_ = 0;
};

}  // namespace

void propagate(FlowGraph& graph) {
  Propagator propagator(graph);
  for (Block& block : graph.blocks) {
    propagator.run(block);
  }
}

}  // namespace systole::ptx::passes
