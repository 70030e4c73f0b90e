#include <algorithm>
#include <cmath>
#include <map>
#include <systole/sm/perform.hpp>
#include <systole/sm/timed_code.hpp>

namespace systole::sm {
namespace {

using ptx::Pipe;

template <class Action>
void perform_as(Issue& issue) {
  perform(issue, *std::get_if<Action>(&issue.instruction.action));
}

template <class Action>
auto performer_of(const Action& /*action*/) -> void (*)(Issue&) {
  if constexpr (std::is_same_v<Action, ptx::Compute>) {
    return nullptr;
  } else {
    return perform_as<Action>;
  }
}

double nominal_cycles(const ptx::Product& product, const SmConfig& config) {
  const double rate = product.type == ptx::Type::kF64 ? config.double_tensor_rate
                                                      : 16.0 * config.tensor_rate / ptx::bits_of(product.type);
  return product.multiply_adds * (product.sparse ? 0.5 : 1) / rate;
}

struct PipeTiming {
  double interval;
  Cycles latency;
};

PipeTiming timing_of(const ptx::Instruction& instruction, const SmConfig& config) {
  const auto over = [](unsigned lanes) { return double{ptx::kLanes * SmConfig::kSchedulers} / lanes; };
  switch (instruction.cost.pipe) {
    case Pipe::kNone:
      return {0, {}};
    case Pipe::kFloat:
      return {over(config.float_lanes), config.alu_latency};
    case Pipe::kMultiply:
    case Pipe::kInteger:
      return {over(config.integer_lanes), config.alu_latency};
    case Pipe::kHalf:
      return {over(config.half_lanes), config.alu_latency + config.alu_latency / 2};
    case Pipe::kDouble:
      return {over(config.double_lanes), config.double_latency};
    case Pipe::kSpecial:
      return {over(config.special_lanes), config.special_latency};
    case Pipe::kLoadStore:
      return {0, config.shared_latency};
    case Pipe::kControl:
      return {1, config.branch_latency};
    case Pipe::kTensor:
      break;
  }
  const ptx::Product& product = instruction.product;
  const double cycles = nominal_cycles(product, config) * SmConfig::kSchedulers;
  if (std::holds_alternative<ptx::GroupProduct>(instruction.action)) {
    // All four tensor cores read shared memory at once, through its 128 bytes a cycle.
    return {std::max(cycles, product.shared_bytes * SmConfig::kSchedulers / 128.0), config.wgmma_latency};
  }
  // A larger shape than m16n8k16 is several machine instructions.
  const double usual = 16.0 * 8 * 16 * SmConfig::kSchedulers / config.tensor_rate;
  const double latency = std::max(1.0, config.mma_latency.real() + (cycles - usual) / config.mma_share);
  return {cycles / config.mma_share, Cycles{static_cast<std::uint64_t>(latency)}};
}

bool may_reach_global_memory(const ptx::Action& action) {
  return std::visit(
      []<class Action>(const Action& its) {
        if constexpr (requires { its.place; } && !std::is_same_v<Action, ptx::Mbarrier>) {
          return its.place.space == ptx::Space::kGlobal || its.place.space == ptx::Space::kGeneric;
        } else {
          return std::is_same_v<Action, ptx::AsyncCopy>;
        }
      },
      action);
}

std::uint8_t gate_of(const ptx::Instruction& instruction, const SmConfig& config) {
  Pipe pipe = instruction.cost.pipe;
  if (std::holds_alternative<ptx::GroupProduct>(instruction.action)) {
    return kWgmmaPipe;
  }
  if (pipe == Pipe::kLoadStore && may_reach_global_memory(instruction.action)) {
    return kGlobalPipe;
  }
  if (pipe == Pipe::kMultiply && config.float_lanes <= config.integer_lanes) {
    pipe = Pipe::kFloat;
  }
  return static_cast<std::uint8_t>(pipe);
}

/// Whether the instructions from an mbarrier test on loop back to it, and nothing changes from one turn to the next.
bool only_spins(std::span<const ptx::Instruction> code, std::size_t test) {
  constexpr std::size_t kLongest = 8;
  for (std::size_t last = test + 1; last < std::min(code.size(), test + kLongest); ++last) {
    const auto* branch = std::get_if<ptx::Branch>(&code[last].action);
    if (branch == nullptr || branch->target > test || last - branch->target > kLongest) {
      continue;
    }
    std::vector<ptx::Operand> carried;
    std::vector<ptx::Operand> written;
    for (std::size_t i = branch->target; i <= last; ++i) {
      if (i != test && !std::holds_alternative<ptx::Compute>(code[i].action) &&
          !std::holds_alternative<ptx::Branch>(code[i].action)) {
        return false;
      }
      std::ranges::copy_if(code[i].inputs, std::back_inserter(carried),
                           [&](const ptx::Operand& input) { return std::ranges::count(written, input) == 0; });
      written.insert(written.end(), code[i].outputs.begin(), code[i].outputs.end());
    }
    return std::ranges::find_first_of(carried, written) == carried.end();
  }
  return false;
}

std::vector<bool> branch_targets(const ptx::Code& code) {
  std::vector<bool> targets(code.instructions.size());
  for (const ptx::Instruction& instruction : code.instructions) {
    if (const auto* branch = std::get_if<ptx::Branch>(&instruction.action)) {
      targets[branch->target] = true;
    }
  }
  for (const std::vector<std::uint32_t>& table : code.jump_tables) {
    std::ranges::for_each(table, [&](std::uint32_t target) { targets[target] = true; });
  }
  return targets;
}

/// Whether this is a wgmma on sums that the one before has just written, so the scoreboard has nothing new to say.
bool continues_product(const ptx::Code& code, const std::vector<bool>& targets, std::size_t index) {
  const ptx::Instruction& product = code.instructions[index];
  for (; std::holds_alternative<ptx::GroupProduct>(product.action) && index > 0 && !targets[index]; --index) {
    const ptx::Instruction& before = code.instructions[index - 1];
    if (std::ranges::find_first_of(before.outputs, product.outputs) != before.outputs.end()) {
      return std::holds_alternative<ptx::GroupProduct>(before.action) && !before.guard &&
             before.outputs == product.outputs;
    }
  }
  return false;
}

}  // namespace

/// Values that share a place in the register file share an entry, which keeps a scoreboard in the host's cache.
void TimedCode::number_entries(const ptx::Code& code) {
  constexpr std::uint32_t kUnset = ~0U;
  entry_of_.assign(code.registers, kUnset);
  std::map<std::uint32_t, std::uint32_t> by_offset;
  const auto number = [&](const ptx::Operand& operand) {
    if (!operand.constant && entry_of_[operand.index] == kUnset) {
      const auto [entry, added] = by_offset.emplace(operand.offset, static_cast<std::uint32_t>(entries_));
      entries_ += added ? 1 : 0;
      entry_of_[operand.index] = entry->second;
    }
  };
  // Data that comes late through the socket must hold back whatever else would use its place.
  for (const ptx::Instruction& instruction : code.instructions) {
    if (may_reach_global_memory(instruction.action)) {
      std::ranges::for_each(instruction.outputs, number);
    }
  }
  // A shuffle may read lanes that were never written, and those must not pass for an earlier value's unknown ones.
  for (const ptx::Instruction& instruction : code.instructions) {
    for (const ptx::Operand& input : instruction.inputs) {
      if (!input.constant && instruction.company == ptx::Company::kMembers && entry_of_[input.index] == kUnset) {
        entry_of_[input.index] = static_cast<std::uint32_t>(entries_++);
      }
    }
  }
  for (const ptx::Instruction& instruction : code.instructions) {
    std::ranges::for_each(instruction.inputs, number);
    std::ranges::for_each(instruction.outputs, number);
    number(instruction.guard.value_or(ptx::Operand{.constant = true}));
  }
}

void TimedCode::list_registers(Step& step, bool continues_product) {
  const ptx::Instruction& instruction = *step.instruction;
  const std::size_t first = registers_.size();
  const auto add = [&](const ptx::Operand& operand) {
    if (!operand.constant && (!continues_product || std::ranges::count(instruction.outputs, operand) == 0)) {
      registers_.push_back(entry_of_[operand.index]);
    }
  };
  std::ranges::for_each(instruction.inputs, add);
  add(instruction.guard.value_or(ptx::Operand{.constant = true}));
  step.reads = static_cast<std::uint16_t>(registers_.size() - first);
  std::ranges::for_each(instruction.outputs, add);
  step.writes = static_cast<std::uint16_t>(registers_.size() - first - step.reads);
}

void TimedCode::Lines::add(std::size_t offset) {
  const auto line = static_cast<std::uint32_t>(offset / 64 * 64);
  const auto recent = offsets_.begin() + starts_[starts_.size() - std::min<std::size_t>(starts_.size(), 3)];
  if (std::find(recent, offsets_.end(), line) == offsets_.end()) {
    offsets_.push_back(line);
  }
}

void TimedCode::list_lines(const Step& step, bool values) {
  for (const std::uint32_t entry : std::span(step.registers, std::size_t{step.reads} + step.writes)) {
    scoreboard_lines_.add(entry * sizeof(RegisterState));
  }
  const auto add = [this](const ptx::Operand& operand) {
    const unsigned size = std::array{4U, 128U, 256U}[static_cast<std::size_t>(operand.width)];
    for (unsigned i = 0; i < size && !operand.constant; i += 64) {
      file_lines_.add(operand.offset + i);
    }
  };
  // Without values, only integers and addresses are worked out.
  const ptx::Instruction& instruction = *step.instruction;
  const Pipe pipe = instruction.cost.pipe;
  if (values || pipe == Pipe::kInteger || pipe == Pipe::kMultiply || pipe == Pipe::kNone) {
    std::ranges::for_each(instruction.inputs, add);
    std::ranges::for_each(instruction.outputs, add);
  } else if (pipe == Pipe::kLoadStore) {
    std::ranges::for_each(std::span(instruction.inputs).first(std::min<std::size_t>(instruction.inputs.size(), 3)),
                          add);
  }
  scoreboard_lines_.end_instruction();
  file_lines_.end_instruction();
}

TimedCode::TimedCode(const ptx::Code& code, const SmConfig& config) {
  number_entries(code);
  const std::vector<bool> targets = branch_targets(code);
  for (const ptx::Instruction& instruction : code.instructions) {
    Step& step = steps_.emplace_back(Step{.instruction = &instruction});
    step.perform = std::visit([](const auto& action) { return performer_of(action); }, instruction.action);
    list_registers(step, continues_product(code, targets, steps_.size() - 1));
    step.guarded = instruction.guard.has_value();
    step.gathers =
        instruction.company >= ptx::Company::kMembers && !std::holds_alternative<ptx::Barrier>(instruction.action);
    step.mixes_lanes = instruction.company != ptx::Company::kNone;
    step.spins =
        std::holds_alternative<ptx::Mbarrier>(instruction.action) && only_spins(code.instructions, steps_.size() - 1);

    const ptx::Cost& cost = instruction.cost;
    if (cost.pipe != Pipe::kNone) {
      const auto [interval, latency] = timing_of(instruction, config);
      const unsigned count = cost.pipe == Pipe::kTensor ? 1 : std::max<unsigned>(cost.count, 1);
      const Cycles chain = cost.pipe == Pipe::kDouble ? config.double_latency : config.alu_latency;
      step.pipe = gate_of(instruction, config);
      step.nominal_cycles = static_cast<float>(nominal_cycles(instruction.product, config));
      step.slots = static_cast<std::uint16_t>(count + cost.others);
      step.interval = static_cast<std::uint32_t>(std::lround(interval * count * (1U << kPipeFraction)));
      step.latency = static_cast<std::uint32_t>(
          latency.count() +
          std::max<std::uint64_t>({chain.count() * (std::max<unsigned>(cost.depth, 1) - 1),
                                   static_cast<std::uint64_t>(interval * (count - 1)), step.slots - 1U}));
    }
  }
  const std::uint32_t* next = registers_.data();
  for (Step& step : steps_) {
    step.registers = next;
    next += step.reads + step.writes;
    list_lines(step, config.values);
  }
}

}  // namespace systole::sm
