#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <systole/ptx/passes/dependences.hpp>
#include <systole/ptx/passes/evaluate.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

constexpr int kEnoughZeros = 4;  // For 16 bytes.
constexpr std::int64_t kWordSize = 4;

/// How many of each register's low bits are always zero.
class LowZeros {
 public:
  explicit LowZeros(const FlowGraph& graph) : graph_(graph), zeros_(graph.registers(), kEnoughZeros) {
    std::vector<std::vector<const Instruction*>> readers(graph.registers());
    std::vector<const Instruction*> work;
    for_each_instruction(graph, [&](const Instruction& instruction) {
      work.push_back(&instruction);
      if (instruction.idiom != Idiom::kNone) {
        for_each_read(instruction, [&](const Operand& reg) { readers[reg.index].push_back(&instruction); });
      }
    });
    while (!work.empty()) {
      const Instruction& instruction = *work.back();
      work.pop_back();
      const int zeros = made_by(instruction);
      for (const Operand& reg : instruction.outputs) {
        if (zeros < zeros_[reg.index]) {
          zeros_[reg.index] = zeros;
          work.insert(work.end(), readers[reg.index].begin(), readers[reg.index].end());
        }
      }
    }
  }

  int in(const Operand& operand) const {
    return operand.constant ? std::min(std::countr_zero(graph_.bits_of(operand)), kEnoughZeros) : zeros_[operand.index];
  }

 private:
  int made_by(const Instruction& instruction) const {
    const std::vector<Operand>& inputs = instruction.inputs;
    switch (instruction.idiom) {
      case Idiom::kMove:
      case Idiom::kExtend:
      case Idiom::kAdd:
      case Idiom::kSubtract:
      case Idiom::kOr:
        return std::min(in(inputs.front()), in(inputs.back()));
      case Idiom::kMultiply:
        return in(inputs[0]) + in(inputs[1]);
      case Idiom::kShiftLeft:
        return in(inputs[0]) + (inputs[1].constant ? static_cast<int>(graph_.bits_of(inputs[1]) % 32) : 0);
      case Idiom::kLogic:
        return made_by_logic(instruction);
      default:
        return forgets(instruction) ? kEnoughZeros : 0;
    }
  }

  int made_by_logic(const Instruction& instruction) const {
    if (instruction.inputs.size() != 2) {
      return 0;
    }
    constexpr std::array<std::uint64_t, 2> kOneAndZero{1, 0};
    const auto [fewer, more] = std::minmax({in(instruction.inputs[0]), in(instruction.inputs[1])});
    return fewer != more && evaluate(instruction, kOneAndZero) == 0 ? more : fewer;
  }

  const FlowGraph& graph_;
  std::vector<int> zeros_;
};

bool may_change_shared_memory(const Instruction& instruction) {
  const auto* store = std::get_if<Store>(&instruction.action);
  return synchronises(instruction) || is<StoreMatrix, AsyncCopy>(instruction) ||
         instruction.company == Company::kMembers ||
         (store != nullptr && (store->place.space == Space::kShared || store->place.space == Space::kGeneric));
}

class Widener {
 public:
  explicit Widener(const FlowGraph& graph) : zeros_(graph), once_(written_once(graph)), writes_(graph.registers()) {}

  void run(Block& block) {
    for (Instruction& instruction : block.code) {
      if (may_change_shared_memory(instruction)) {
        join_all();
      } else if (loads_a_word(instruction)) {
        const Operand& base = instruction.inputs[0];
        const std::int64_t offset = std::get<Load>(instruction.action).place.offset;
        words_.emplace(Word{base.constant, base.index, base.constant ? 0 : writes_[base.index], offset}, &instruction);
      }
      for (const Operand& reg : instruction.outputs) {
        ++writes_[reg.index];
      }
    }
    join_all();
    std::erase_if(block.code, [](const Instruction& one) { return is<Load>(one) && one.inputs.empty(); });
  }

 private:
  struct Word {
    bool constant;
    std::uint32_t base;
    std::uint32_t version;  ///< Of the base.
    std::int64_t offset;

    auto operator<=>(const Word&) const = default;
  };

  bool loads_a_word(const Instruction& instruction) const {
    const auto* load = std::get_if<Load>(&instruction.action);
    return load != nullptr && load->place.space == Space::kShared && load->element_size == kWordSize &&
           instruction.outputs.size() == 1 && once_[instruction.outputs[0].index] && !is_free(instruction) &&
           instruction.company == Company::kNone;
  }

  /// The first of them in the block does the work of all, and the others are left without an address.
  void try_joining(Word word, unsigned count) {
    if (zeros_.in(words_.at(word)->inputs[0]) < std::countr_zero(count * 4U) ||
        word.offset % (count * kWordSize) != 0) {
      return;
    }
    std::vector<Instruction*> loads;
    std::vector<Operand> outputs;
    for (Word next = word; loads.size() < count; next.offset += kWordSize) {
      const auto found = words_.find(next);
      if (found == words_.end() || found->second->outputs.size() != 1) {
        return;
      }
      loads.push_back(found->second);
      outputs.push_back(found->second->outputs[0]);
    }
    Instruction* first = std::ranges::min(loads);
    std::get<Load>(first->action).place.offset = word.offset;
    for (Instruction* load : loads) {
      load->outputs.clear();
      load->inputs.resize(load == first ? 1 : 0);
    }
    first->outputs = std::move(outputs);
  }

  void join_all() {
    for (const auto& [word, load] : words_) {
      for (const unsigned count : {4U, 2U}) {
        if (load->outputs.size() == 1) {
          try_joining(word, count);
        }
      }
    }
    words_.clear();
  }

  LowZeros zeros_;
  std::vector<bool> once_;
  std::vector<std::uint32_t> writes_;
  std::map<Word, Instruction*> words_;  ///< Since shared memory may last have changed.
};

}  // namespace

void widen_loads(FlowGraph& graph) {
  Widener widener(graph);
  for (Block& block : graph.blocks) {
    widener.run(block);
  }
}

}  // namespace systole::ptx::passes
