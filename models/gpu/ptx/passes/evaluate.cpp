#include <algorithm>
#include <cstring>
#include <systole/ptx/passes/evaluate.hpp>

namespace systole::ptx::passes {
namespace {

template <class Lane>
void move_lanes(const Instruction& instruction, const Lanes& lanes) {
  const Lane* from = lanes.at<Lane>(instruction.inputs[0]);
  Lane* to = lanes.at<Lane>(instruction.outputs[0]);
  if (lanes.active == kAllLanes) {
    std::memmove(to, from, kLanes * sizeof(Lane));
    return;
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    to[lane] = (lanes.active >> lane & 1U) != 0 ? from[lane] : to[lane];
  }
}

void move_predicate(const Instruction& instruction, const Lanes& lanes) {
  LaneMask& to = *lanes.at<LaneMask>(instruction.outputs[0]);
  to = (to & ~lanes.active) | (*lanes.at<LaneMask>(instruction.inputs[0]) & lanes.active);
}

template <class Lane>
std::optional<std::uint64_t> common_value(const Lane* values) {
  return std::count(values, values + kLanes, values[0]) == kLanes ? std::optional<std::uint64_t>(values[0])
                                                                  : std::nullopt;
}

}  // namespace

std::uint32_t append_constant(AlignedVector<std::byte>& pool, Width width, std::uint64_t bits) {
  const std::size_t start = pool.size();
  if (width == Width::kWide) {
    pool.resize(start + kLanes * sizeof bits);
    std::fill_n(reinterpret_cast<std::uint64_t*>(&pool[start]), kLanes, bits);
  } else {
    pool.resize(start + kLanes * sizeof(std::uint32_t));
    std::fill_n(reinterpret_cast<std::uint32_t*>(&pool[start]), kLanes, static_cast<std::uint32_t>(bits));
  }
  return static_cast<std::uint32_t>(start);
}

std::optional<std::uint64_t> evaluate(const Instruction& instruction, std::span<const std::uint64_t> inputs) {
  Instruction trial = instruction;
  AlignedVector<std::byte> file;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    trial.inputs[i].offset = append_constant(file, trial.inputs[i].width, inputs[i]);
  }
  Operand& output = trial.outputs[0];
  output.offset = append_constant(file, output.width, 0);
  const Lanes lanes{.files = {file.data(), file.data()}};
  try {
    trial.execute(trial, lanes);
  } catch (const Fault&) {
    return std::nullopt;
  }
  if (output.width == Width::kPredicate) {
    const LaneMask mask = *lanes.at<LaneMask>(output);
    return mask == 0 || mask == kAllLanes ? std::optional<std::uint64_t>(mask) : std::nullopt;
  }
  return output.width == Width::kWide ? common_value(lanes.at<std::uint64_t>(output))
                                      : common_value(lanes.at<std::uint32_t>(output));
}

void turn_into_move(Instruction& instruction, Operand source) {
  const bool wide = source.width == Width::kWide;
  instruction.execute = wide ? move_lanes<std::uint64_t> : move_lanes<std::uint32_t>;
  if (source.width == Width::kPredicate) {
    instruction.execute = move_predicate;
  }
  instruction.inputs = {source};
  instruction.idiom = Idiom::kMove;
  instruction.cost = {.count = static_cast<std::uint16_t>(wide ? 2 : 1)};
}

}  // namespace systole::ptx::passes
