#include <fmt/format.h>

#include <systole/ptx/arithmetic/form.hpp>

namespace systole::ptx::arithmetic {
namespace {

template <class T>
void blend_lanes(LaneMask active, const T* __restrict from, T* __restrict to) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    to[lane] ^= (to[lane] ^ from[lane]) & (0 - static_cast<T>((active & kLaneBits[lane]) != 0));
  }
}

}  // namespace

void copy_active(LaneMask active, const std::uint32_t* from, std::uint32_t* to) { blend_lanes(active, from, to); }
void copy_active(LaneMask active, const std::uint64_t* from, std::uint64_t* to) { blend_lanes(active, from, to); }

std::uint64_t read_lane(const Lanes& lanes, const Operand& operand, unsigned lane) {
  if (operand.width == Width::kPredicate) {
    return (*lanes.at<LaneMask>(operand) >> lane) & 1U;
  }
  return operand.width == Width::kWide ? lanes.at<std::uint64_t>(operand)[lane]
                                       : lanes.at<std::uint32_t>(operand)[lane];
}

void write_lane(const Lanes& lanes, const Operand& operand, unsigned lane, std::uint64_t value) {
  if (operand.width == Width::kPredicate) {
    LaneMask& predicate = *lanes.at<LaneMask>(operand);
    predicate = (predicate & ~(1U << lane)) | (static_cast<LaneMask>(value & 1U) << lane);
  } else if (operand.width == Width::kWide) {
    lanes.at<std::uint64_t>(operand)[lane] = value;
  } else {
    lanes.at<std::uint32_t>(operand)[lane] = static_cast<std::uint32_t>(value);
  }
}

void run_lanes(LaneFunction function, const Instruction& instruction, const Lanes& lanes) {
  constexpr std::array kInputs{&Lane::a, &Lane::b, &Lane::c, &Lane::d};
  std::array<Lane, kLanes> all;
  for (std::size_t input = 0; input < instruction.inputs.size(); ++input) {
    const auto member = kInputs.at(input);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      all[lane].*member = read_lane(lanes, instruction.inputs[input], lane);
    }
  }
  for (LaneMask left = lanes.active; left != 0; left &= left - 1) {
    const auto lane = static_cast<unsigned>(std::countr_zero(left));
    all[lane].mode = mode_of(instruction);
    write_lane(lanes, instruction.outputs[0], lane, function(all[lane]));
    if (instruction.outputs.size() > 1) {
      write_lane(lanes, instruction.outputs[1], lane, all[lane].second_output ? 1 : 0);
    }
  }
}

Instruction build(Decoder& decoder, Execute execute, Mode mode, Cost cost, Type output,
                  std::initializer_list<Type> inputs, Decoder::Fit fit) {
  Instruction instruction{.execute = execute, .modes = std::bit_cast<std::array<std::uint32_t, 2>>(mode), .cost = cost};
  for (const Type type : inputs) {
    instruction.inputs.push_back(decoder.input(instruction.inputs.size() + 1, type, fit));
  }
  instruction.outputs.push_back(decoder.output(0, output, fit));
  return instruction;
}

bool add_second_output(Decoder& decoder, Instruction& instruction) {
  const std::optional<Operand> second = decoder.second_output(0);
  if (second) {
    instruction.outputs.push_back(*second);
  }
  return second.has_value();
}

std::uint8_t require_one_of(Decoder& decoder, std::initializer_list<std::string_view> modifiers) {
  const std::optional<std::size_t> index = decoder.take_one_of(modifiers);
  if (!index) {
    decoder.refuse(fmt::format("it needs {}.{}", modifiers.size() > 1 ? "one of " : "", fmt::join(modifiers, ", .")));
  }
  return static_cast<std::uint8_t>(*index);
}

void require_clamp_or_wrap(Decoder& decoder, Mode& mode) {
  mode.set(kClamp, require_one_of(decoder, {"clamp", "wrap"}) == 0);
}

void refuse_as_later(const Decoder& decoder, std::string_view what) {
  decoder.refuse(fmt::format("{} needs sm_100 or later, and Systole models GPUs up to sm_90", what));
}

Type element_of(Type type) {
  switch (type) {
    case Type::kU16x2:
      return Type::kU16;
    case Type::kS16x2:
      return Type::kS16;
    case Type::kE4m3x2:
      return Type::kE4m3;
    case Type::kE5m2x2:
      return Type::kE5m2;
    case Type::kF16x2:
      return Type::kF16;
    case Type::kBf16x2:
      return Type::kBf16;
    default:
      return type;
  }
}

std::uint64_t on_elements(LaneFunction function, Lane& lane) {
  if (!is_pair(lane.mode.type)) {
    return function(lane);
  }
  lane.mode.type = element_of(lane.mode.type);
  Lane upper{lane.mode, lane.a >> 16U, lane.b >> 16U, lane.c >> 16U};
  return (function(upper) << 16U) | (function(lane) & 0xffffU);
}

}  // namespace systole::ptx::arithmetic
