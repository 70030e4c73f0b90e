#pragma once

#include <array>
#include <cstdint>
#include <systole/ptx/instruction.hpp>
#include <utility>
#include <vector>

// The plain instructions that moves, addresses and calls are made of. Their operands may be of any width.
namespace systole::ptx::load {

inline constexpr Cost kFree{.pipe = Pipe::kNone};
inline constexpr Cost kOneInteger{.pipe = Pipe::kInteger};
inline constexpr Cost kOneControl{.pipe = Pipe::kControl};

/// Zero-extended. A predicate is 0 or 1.
using LaneValues = std::array<std::uint64_t, kLanes>;
LaneValues read_lanes(const Lanes& lanes, const Operand& operand);
void write_lanes(const Lanes& lanes, const Operand& operand, const LaneValues& values);

using Modes = std::array<std::uint32_t, 2>;
using LaneFunction = std::uint64_t (*)(std::uint64_t, std::uint64_t, Modes);

/// to = Function(a, b, modes), in each lane. With one input, b is a.
template <LaneFunction Function>
Instruction compute(Operand to, std::vector<Operand> inputs, Cost cost, Modes modes = {}) {
  const Execute execute = [](const Instruction& instruction, const Lanes& lanes) {
    LaneValues a = read_lanes(lanes, instruction.inputs.front());
    const LaneValues b = instruction.inputs.size() > 1 ? read_lanes(lanes, instruction.inputs[1]) : a;
    const Modes fixed = instruction.modes;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      a[lane] = Function(a[lane], b[lane], fixed);
    }
    write_lanes(lanes, instruction.outputs[0], a);
  };
  return {.execute = execute, .modes = modes, .outputs = {to}, .inputs = std::move(inputs), .cost = cost};
}

/// Between unlike widths, it cuts the value down or fills it out with zeros.
Instruction copy(Operand to, Operand from, Cost cost = kOneInteger);

struct Field {
  unsigned shift = 0;
  unsigned bits = 32;
};

Instruction extract(Operand to, Operand from, Field field, bool sign_extends, Cost cost);

/// `whole` with the field replaced by the low bits of `part`.
Instruction insert(Operand to, Operand whole, Operand part, Field field, Cost cost);

/// 32 bits to 64.
Instruction extend(Operand to, Operand from, bool sign_extends);

Instruction sum(Operand to, Operand a, Operand b, Cost cost);
Instruction align_up(Operand to, Operand from, std::uint32_t alignment);
Instruction invert(Operand to, Operand predicate);

/// One word of local memory, as wide as the register.
Instruction load_local(Operand to, Operand base, std::uint64_t offset);
Instruction store_local(Operand from, Operand base, std::uint64_t offset);

constexpr unsigned size_of(Width width) { return width == Width::kWide ? 8 : 4; }

}  // namespace systole::ptx::load
