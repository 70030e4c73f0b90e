#include <algorithm>
#include <bit>
#include <cstring>
#include <systole/ptx/load/glue.hpp>

namespace systole::ptx::load {
namespace {

template <class To, class From>
void write_active(To* to, const From* from, LaneMask active) {
  for (; active != 0; active &= active - 1) {
    const int lane = std::countr_zero(active);
    to[lane] = static_cast<To>(from[lane]);
  }
}

template <class T>
void write_as(const Lanes& lanes, const Operand& operand, const LaneValues& values) {
  T* to = lanes.at<T>(operand);
  if (lanes.active == kAllLanes) {
    std::ranges::transform(values, to, [](std::uint64_t value) { return static_cast<T>(value); });
  } else {
    write_active(to, values.data(), lanes.active);
  }
}

void write_mask(const Lanes& lanes, const Operand& operand, LaneMask value) {
  LaneMask& mask = *lanes.at<LaneMask>(operand);
  mask = (mask & ~lanes.active) | (value & lanes.active);
}

template <class T>
void copy_lanes(const Instruction& instruction, const Lanes& lanes) {
  T* to = lanes.at<T>(instruction.outputs[0]);
  const T* from = lanes.at<T>(instruction.inputs[0]);
  if (lanes.active != kAllLanes) {
    write_active(to, from, lanes.active);
  } else if (to != from) {
    std::memcpy(to, from, sizeof(T) * kLanes);
  }
}

template <LaneMask Flips>
void copy_mask(const Instruction& instruction, const Lanes& lanes) {
  write_mask(lanes, instruction.outputs[0], *lanes.at<LaneMask>(instruction.inputs[0]) ^ Flips);
}

std::uint64_t ones(std::uint32_t bits) { return ~0ULL >> (64 - bits); }

std::uint64_t unsigned_field(std::uint64_t a, std::uint64_t /*b*/, Modes field) {
  return (a >> field[0]) & ones(field[1]);
}

std::uint64_t signed_field(std::uint64_t a, std::uint64_t b, Modes field) {
  const std::uint64_t sign = 1ULL << (field[1] - 1);
  return (unsigned_field(a, b, field) ^ sign) - sign;
}

std::uint64_t with_field(std::uint64_t whole, std::uint64_t part, Modes field) {
  const std::uint64_t mask = ones(field[1]) << field[0];
  return (whole & ~mask) | ((part << field[0]) & mask);
}

std::uint64_t added(std::uint64_t a, std::uint64_t b, Modes /*modes*/) { return a + b; }
std::uint64_t aligned(std::uint64_t a, std::uint64_t /*b*/, Modes to) { return (a + to[0] - 1) & (0ULL - to[0]); }

Place local_place(std::uint64_t offset) { return {Space::kLocal, static_cast<std::int64_t>(offset)}; }

}  // namespace

LaneValues read_lanes(const Lanes& lanes, const Operand& operand) {
  LaneValues values;
  if (operand.width == Width::kWide) {
    std::copy_n(lanes.at<std::uint64_t>(operand), kLanes, values.begin());
  } else if (operand.width == Width::kNarrow) {
    std::copy_n(lanes.at<std::uint32_t>(operand), kLanes, values.begin());
  } else {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      values[lane] = (*lanes.at<LaneMask>(operand) >> lane) & 1U;
    }
  }
  return values;
}

void write_lanes(const Lanes& lanes, const Operand& operand, const LaneValues& values) {
  if (operand.width == Width::kWide) {
    write_as<std::uint64_t>(lanes, operand, values);
  } else if (operand.width == Width::kNarrow) {
    write_as<std::uint32_t>(lanes, operand, values);
  } else {
    LaneMask mask = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      mask |= static_cast<LaneMask>(values[lane] & 1U) << lane;
    }
    write_mask(lanes, operand, mask);
  }
}

Instruction copy(Operand to, Operand from, Cost cost) {
  if (to.width != from.width) {
    return extract(to, from, {}, false, cost);
  }
  constexpr std::array<Execute, 3> kByWidth{copy_mask<0>, copy_lanes<std::uint32_t>, copy_lanes<std::uint64_t>};
  return {.execute = kByWidth[static_cast<std::size_t>(to.width)],
          .outputs = {to},
          .inputs = {from},
          .cost = cost,
          .idiom = Idiom::kMove};
}

Instruction extract(Operand to, Operand from, Field field, bool sign_extends, Cost cost) {
  const Modes modes{field.shift, field.bits};
  return sign_extends ? compute<signed_field>(to, {from}, cost, modes)
                      : compute<unsigned_field>(to, {from}, cost, modes);
}

Instruction insert(Operand to, Operand whole, Operand part, Field field, Cost cost) {
  return compute<with_field>(to, {whole, part}, cost, {field.shift, field.bits});
}

Instruction extend(Operand to, Operand from, bool sign_extends) {
  Instruction instruction = extract(to, from, {}, sign_extends, sign_extends ? kOneInteger : kFree);
  instruction.idiom = Idiom::kExtend;
  return instruction;
}

Instruction sum(Operand to, Operand a, Operand b, Cost cost) {
  Instruction instruction = compute<added>(to, {a, b}, cost);
  instruction.idiom = to.width == a.width && to.width == b.width ? Idiom::kAdd : Idiom::kNone;
  return instruction;
}

Instruction align_up(Operand to, Operand from, std::uint32_t alignment) {
  return compute<aligned>(to, {from}, kOneInteger, {alignment, 0});
}

Instruction invert(Operand to, Operand predicate) {
  return {.execute = copy_mask<kAllLanes>, .outputs = {to}, .inputs = {predicate}, .cost = kFree};
}

Instruction load_local(Operand to, Operand base, std::uint64_t offset) {
  return {.action = Load{.place = local_place(offset), .element_size = static_cast<std::uint8_t>(size_of(to.width))},
          .outputs = {to},
          .inputs = {base},
          .cost = {.pipe = Pipe::kLoadStore}};
}

Instruction store_local(Operand from, Operand base, std::uint64_t offset) {
  return {.action = Store{.place = local_place(offset), .element_size = static_cast<std::uint8_t>(size_of(from.width))},
          .inputs = {base, from},
          .cost = {.pipe = Pipe::kLoadStore}};
}

}  // namespace systole::ptx::load
