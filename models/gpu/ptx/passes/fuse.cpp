#include <algorithm>
#include <array>
#include <systole/ptx/passes/evaluate.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/optimisations.hpp>

namespace systole::ptx::passes {
namespace {

/// IADD3 and LOP3 take three, and nothing that they absorb leaves room for more.
constexpr unsigned kMostSources = 3;

bool is_sum(const Instruction& instruction) {
  return instruction.idiom == Idiom::kAdd || instruction.idiom == Idiom::kSubtract;
}

bool is_logic(const Instruction& instruction) {
  return instruction.idiom == Idiom::kLogic || instruction.idiom == Idiom::kOr;
}

bool is_extension_by_zeros(const Instruction& instruction) {
  constexpr std::array<std::uint64_t, 1> kSignBit{0x8000'0000};
  return instruction.idiom == Idiom::kExtend && instruction.inputs.size() == 1 &&
         evaluate(instruction, kSignBit) == kSignBit[0];
}

/// Machine code reads these from the constant bank, or as a mark on a register, whoever the reader is.
bool is_an_operand(const Instruction& instruction, const std::vector<bool>& of_products) {
  if (const auto* load = std::get_if<Load>(&instruction.action)) {
    const Space space = load->place.space;
    return (space == Space::kParameter || space == Space::kConstant) && instruction.inputs[0].constant;
  }
  if (const auto* read = std::get_if<ReadSpecial>(&instruction.action)) {
    // A tensor core knows which warp it serves.
    return (read->which == Special::kWarp && of_products[instruction.outputs[0].index]) ||
           (read->which >= Special::kBlockSizeX && read->which <= Special::kBlockSizeZ) ||
           (read->which >= Special::kGridSizeX && read->which <= Special::kGridSizeZ);
  }
  const bool negates = is_logic(instruction) && instruction.outputs[0].width == Width::kPredicate &&
                       std::ranges::count(instruction.inputs, false, &Operand::constant) == 1;
  return !instruction.guard && (negates || is_extension_by_zeros(instruction));
}

class Fuser {
 public:
  explicit Fuser(FlowGraph& graph) : graph_(graph), once_(written_once(graph)), reads_(graph.registers()) {
    for (const Block& block : graph.blocks) {
      for (const Instruction& instruction : block.code) {
        for_each_read(instruction, [&](const Operand& reg) { ++reads_[reg.index].everywhere; });
      }
    }
  }

  void run(Block& block) {
    std::vector<Unit> units;
    units.reserve(block.code.size());
    for (Instruction& instruction : block.code) {
      units.push_back({.instruction = &instruction, .sources = static_cast<unsigned>(instruction.inputs.size())});
      for (const Operand& reg : instruction.outputs) {
        reads_[reg.index].here.clear();
      }
      for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
        if (!instruction.inputs[i].constant) {
          reads_[instruction.inputs[i].index].here.push_back({&units.back(), i});
        }
      }
    }
    // Products first: merging one saves more than making a sum of three would.
    for (const bool sums : {false, true}) {
      for (const Unit& unit : units) {
        if (is_sum(*unit.instruction) == sums) {
          try_merging(unit);
        }
      }
    }
  }

 private:
  /// An instruction with all that has been merged into it.
  struct Unit {
    Instruction* instruction = nullptr;
    unsigned sources = 0;
  };

  struct Read {
    Unit* unit = nullptr;
    std::size_t input = 0;
  };

  struct Reads {
    std::size_t everywhere = 0;
    std::vector<Read> here;  ///< After its write in the block at hand.
  };

  enum class Merge : std::uint8_t {
    kNot,
    kAsMark,     ///< The reader takes any number of them.
    kAsSources,  ///< The reader takes its sources in place of one of its own.
    kAsWhole,    ///< Likewise, and the reader costs what it did.
  };

  bool is_zero(const Operand& operand) const { return operand.constant && graph_.bits_of(operand) == 0; }

  Merge merge_of_logic(const Instruction& from, const Read& read, bool alone) const {
    Instruction& into = *read.unit->instruction;
    if (from.idiom == Idiom::kOr && from.inputs[1].constant && offset_of(into, read.input) != nullptr) {
      return Merge::kAsMark;
    }
    // LOP3 can also say whether its result is zero.
    const bool tested =
        into.idiom == Idiom::kCompare && from.outputs[0].width == Width::kNarrow && is_zero(into.inputs[1]);
    return (is_logic(into) || tested) && (alone || from.inputs.size() == 1) ? Merge::kAsSources : Merge::kNot;
  }

  Merge merge_of(const Instruction& from, const Read& read, bool alone) const {
    const Instruction& into = *read.unit->instruction;
    const auto when = [](bool condition, Merge merge) { return condition ? merge : Merge::kNot; };
    switch (from.idiom) {
      case Idiom::kAdd:
      case Idiom::kSubtract:
        return when(is_sum(into) && alone, Merge::kAsSources);
      case Idiom::kShiftLeft:
        return when(is_sum(into) && from.inputs[1].constant, Merge::kAsSources);
      case Idiom::kMultiply:
        return when(is_sum(into) && (alone || from.cost.count + from.cost.others == 1), Merge::kAsWhole);
      case Idiom::kExtend:
        return when(is_sum(into) || into.idiom == Idiom::kShiftLeft, Merge::kAsMark);
      case Idiom::kLogic:
      case Idiom::kOr:
        return merge_of_logic(from, read, alone);
      case Idiom::kCompare:
        return when(is_logic(into) && into.inputs.size() == 2 && alone, Merge::kAsWhole);
      case Idiom::kFloatMultiply:
        return when(into.idiom == Idiom::kFloatAdd && into.cost.pipe == from.cost.pipe, Merge::kAsWhole);
      case Idiom::kFloatSign:
        return when(is<Compute>(into) && into.idiom != Idiom::kMove && !is_logic(into) && !is_sum(into) &&
                        into.company == Company::kNone,
                    Merge::kAsMark);
      default:
        return Merge::kNot;
    }
  }

  void try_merging(const Unit& unit) {
    Instruction& from = *unit.instruction;
    if (from.idiom == Idiom::kNone || is_free(from) || !once_[from.outputs[0].index]) {
      return;
    }
    const Reads& reads = reads_[from.outputs[0].index];
    const bool alone = reads.everywhere == 1;
    const auto fits = [&](const Read& read) {
      const Merge merge = merge_of(from, read, alone);
      const bool twice = std::ranges::count(read.unit->instruction->inputs, from.outputs[0]) > 1;
      return merge == Merge::kAsMark || (merge != Merge::kNot && !is_free(*read.unit->instruction) && !twice &&
                                         read.unit->sources + unit.sources - 1 <= kMostSources);
    };
    if (reads.here.size() != reads.everywhere || !std::ranges::all_of(reads.here, fits)) {
      return;
    }
    for (const Read& read : reads.here) {
      const Merge merge = merge_of(from, read, alone);
      if (merge == Merge::kAsMark) {
        continue;
      }
      read.unit->sources += unit.sources - 1;
      if (merge == Merge::kAsWhole) {
        read.unit->instruction->cost = from.cost;
      }
    }
    from.cost.pipe = Pipe::kNone;
  }

  FlowGraph& graph_;
  std::vector<bool> once_;
  std::vector<Reads> reads_;
};

bool suits_multiplier(const Instruction& instruction) {
  const Cost& cost = instruction.cost;
  if (cost.pipe != Pipe::kInteger || cost.count != 1 || instruction.idiom == Idiom::kNone ||
      instruction.outputs[0].width != Width::kNarrow) {
    return false;
  }
  return is_sum(instruction) || instruction.idiom == Idiom::kMove ||
         (instruction.idiom == Idiom::kShiftLeft && instruction.inputs[1].constant);
}

}  // namespace

void fuse(FlowGraph& graph) {
  const std::vector<bool> of_products = product_registers(graph);
  for_each_instruction(graph, [&](Instruction& instruction) {
    if (is_an_operand(instruction, of_products)) {
      instruction.cost.pipe = Pipe::kNone;
    }
  });
  Fuser fuser(graph);
  for (Block& block : graph.blocks) {
    fuser.run(block);
  }
}

void balance_pipes(FlowGraph& graph) {
  for (Block& block : graph.blocks) {
    int excess = 0;
    int movable = 0;
    for (const Instruction& instruction : block.code) {
      const Cost& cost = instruction.cost;
      excess += cost.pipe == Pipe::kInteger ? cost.count : 0;
      excess -= cost.pipe == Pipe::kMultiply || cost.pipe == Pipe::kFloat ? cost.count : 0;
      movable += suits_multiplier(instruction) ? 1 : 0;
    }
    // Those that move are spread evenly among those that could.
    int owed = 0;
    for (Instruction& instruction : block.code) {
      if (!suits_multiplier(instruction)) {
        continue;
      }
      owed += excess / 2;
      if (owed >= movable) {
        owed -= movable;
        instruction.cost.pipe = Pipe::kMultiply;
      }
    }
  }
}

}  // namespace systole::ptx::passes
