#include <algorithm>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/lane_functions.hpp>

namespace systole::ptx::arithmetic {
namespace {

using Words = std::array<std::uint32_t, kLanes>;

enum Shuffle : std::uint8_t { kFromBelow, kFromAbove, kButterfly, kByIndex };
enum Vote : std::uint8_t { kVoteAll, kVoteAny, kVoteUniform, kBallot };

void write_words(const Lanes& lanes, const Operand& output, const Words& words) {
  if (lanes.active == kAllLanes) {
    std::ranges::copy(words, lanes.at<std::uint32_t>(output));
  } else {
    copy_active(lanes.active, words.data(), lanes.at<std::uint32_t>(output));
  }
}

void write_to_all(const Lanes& lanes, const Operand& output, std::uint32_t value) {
  if (output.width == Width::kPredicate) {
    write_predicate(lanes, output, all_if(value != 0));
    return;
  }
  Words words;
  words.fill(value);
  write_words(lanes, output, words);
}

/// A lane that takes no part gives what its register holds. PTX leaves that undefined.
template <Shuffle kMode>
void shuffle(const Instruction& instruction, const Lanes& lanes) {
  const auto* a = lanes.at<std::uint32_t>(instruction.inputs[0]);
  const auto* b = lanes.at<std::int32_t>(instruction.inputs[1]);
  const auto* c = lanes.at<std::int32_t>(instruction.inputs[2]);
  std::array<std::int32_t, kLanes> sources;
  Words in_range;
  for (int lane = 0; lane < static_cast<int>(kLanes); ++lane) {
    const int step = b[lane] & 31;
    const int segment = c[lane] >> 8 & 31;
    const int limit = (lane & segment) | (c[lane] & 31 & ~segment);
    const int source =
        std::get<kMode>(std::array{lane - step, lane + step, lane ^ step, (lane & segment) | (step & ~segment)});
    const bool valid = kMode == kFromBelow ? source >= limit : source <= limit;
    sources[static_cast<unsigned>(lane)] = valid ? source : lane;
    in_range[static_cast<unsigned>(lane)] = valid ? 1 : 0;
  }
  Words words;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    words[lane] = a[sources[lane]];
  }
  write_words(lanes, instruction.outputs[0], words);
  if (instruction.outputs.size() > 1) {
    LaneMask mask = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      mask |= in_range[lane] << lane;
    }
    write_predicate(lanes, instruction.outputs[1], mask);
  }
}

/// What the lanes of one group get.
struct Share {
  std::uint32_t value = 0;
  LaneMask second_output = 0;
};

/// `lane` is the lowest of the members.
using Collective = Share (*)(const Instruction&, const Lanes&, LaneMask members, unsigned lane);

/// Lanes with different member masks may run together, each group on its own. One that its own mask omits is alone.
template <class Visit>
void for_each_group(const Instruction& instruction, const Lanes& lanes, const Visit& visit) {
  const auto* masks = lanes.at<LaneMask>(instruction.inputs.back());
  Lanes group = lanes;
  for (LaneMask left = lanes.active; left != 0; left &= ~group.active) {
    const auto lane = static_cast<unsigned>(std::countr_zero(left));
    group.active = (masks[lane] & kLaneBits[lane]) != 0 ? masks[lane] & left : kLaneBits[lane];
    visit(group, lane);
  }
}

template <Collective kFunction>
void among_members(const Instruction& instruction, const Lanes& lanes) {
  for_each_group(instruction, lanes, [&](const Lanes& group, unsigned lane) {
    const Share share = kFunction(instruction, group, group.active, lane);
    write_to_all(group, instruction.outputs[0], share.value);
    if (instruction.outputs.size() > 1) {
      write_predicate(group, instruction.outputs[1], share.second_output);
    }
  });
}

Share vote(const Instruction& instruction, const Lanes& lanes, LaneMask members, unsigned /*lane*/) {
  const LaneMask ayes = *lanes.at<LaneMask>(instruction.inputs[0]) & members;
  const std::array<std::uint32_t, 4> answers{ayes == members, ayes != 0, ayes == members || ayes == 0, ayes};
  return {answers.at(mode_of(instruction).variant)};
}

LaneMask lanes_alike(const Instruction& instruction, const Lanes& lanes, LaneMask members, unsigned lane) {
  const std::uint64_t own = read_lane(lanes, instruction.inputs[0], lane);
  LaneMask same = 0;
  for (unsigned other = 0; other < kLanes; ++other) {
    same |= read_lane(lanes, instruction.inputs[0], other) == own ? 1U << other : 0;
  }
  return same & members;
}

void match_any(const Instruction& instruction, const Lanes& lanes) {
  for_each_group(instruction, lanes, [&](const Lanes& group, unsigned /*lane*/) {
    Words words;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      words[lane] = lanes_alike(instruction, group, group.active, lane);
    }
    write_words(group, instruction.outputs[0], words);
  });
}

Share match_all(const Instruction& instruction, const Lanes& lanes, LaneMask members, unsigned lane) {
  return lanes_alike(instruction, lanes, members, lane) == members ? Share{members, kAllLanes} : Share{};
}

Share reduce(const Instruction& instruction, const Lanes& lanes, LaneMask members, unsigned lane) {
  const Mode mode = mode_of(instruction);
  const auto* words = lanes.at<std::uint32_t>(instruction.inputs[0]);
  Int128 total = extend(words[lane], mode.type);
  for (LaneMask left = members & ~(1U << lane); left != 0; left &= left - 1) {
    const Int128 next = extend(words[std::countr_zero(left)], 32, is_signed(mode.type));
    if (mode.operation == Operation::kMinimum || mode.operation == Operation::kMaximum) {
      total = mode.operation == Operation::kMinimum ? std::min(total, next) : std::max(total, next);
    } else {
      total = mode.operation == Operation::kAdd ? total + next : combine_bits(mode.operation, total, next);
    }
  }
  return {static_cast<std::uint32_t>(total)};
}

Share elect(const Instruction& /*instruction*/, const Lanes& /*lanes*/, LaneMask /*members*/, unsigned lane) {
  return {lane, 1U << lane};
}

void active_lanes(const Instruction& instruction, const Lanes& lanes) {
  write_to_all(lanes, instruction.outputs[0], lanes.active);
}

Instruction with_members(Decoder& decoder, Execute execute, Mode mode, Cost cost, Type output,
                         std::initializer_list<Type> inputs) {
  require_one_of(decoder, {"sync"});
  Instruction instruction = build(decoder, execute, mode, cost, output, inputs);
  instruction.inputs.push_back(decoder.input(inputs.size() + 1, kB32));
  instruction.company = Company::kMembers;
  return instruction;
}

}  // namespace

Instruction decode_shuffle(Decoder& decoder, Operation /*operation*/) {
  constexpr std::array<Execute, 4> kModes{shuffle<kFromBelow>, shuffle<kFromAbove>, shuffle<kButterfly>,
                                          shuffle<kByIndex>};
  const Execute execute = kModes.at(require_one_of(decoder, {"up", "down", "bfly", "idx"}));
  Instruction instruction =
      with_members(decoder, execute, {}, {Pipe::kLoadStore}, decoder.take_type({kB32}), {kB32, kB32, kB32});
  add_second_output(decoder, instruction);
  return instruction;
}

Instruction decode_vote(Decoder& decoder, Operation /*operation*/) {
  const Mode mode{.variant = require_one_of(decoder, {"all", "any", "uni", "ballot"})};
  const Type type = decoder.take_type({mode.variant == kBallot ? kB32 : kPred});
  return with_members(decoder, among_members<vote>, mode, {Pipe::kControl}, type, {kPred});
}

Instruction decode_match(Decoder& decoder, Operation /*operation*/) {
  const bool all = require_one_of(decoder, {"any", "all"}) == 1;
  Instruction instruction = with_members(decoder, all ? among_members<match_all> : match_any, {}, {Pipe::kSpecial},
                                         kB32, {decoder.take_type({kB32, kB64})});
  if (all) {
    add_second_output(decoder, instruction);
  }
  return instruction;
}

Instruction decode_redux(Decoder& decoder, Operation /*operation*/) {
  constexpr std::array kReductions{Operation::kAdd, Operation::kMinimum, Operation::kMaximum,
                                   Operation::kAnd, Operation::kOr,      Operation::kXor};
  if (decoder.take("f32")) {
    refuse_as_later(decoder, ".f32");
  }
  decoder.needs(80);
  const std::size_t which = require_one_of(decoder, {"add", "min", "max", "and", "or", "xor"});
  const Type type = which < 3 ? decoder.take_type({kU32, kS32}) : decoder.take_type({kB32});
  return with_members(decoder, among_members<reduce>, {.type = type, .operation = kReductions.at(which)},
                      {Pipe::kSpecial, 1, 1, 2}, type, {type});
}

Instruction decode_activemask(Decoder& decoder, Operation /*operation*/) {
  Instruction instruction = build(decoder, active_lanes, {}, {Pipe::kControl}, decoder.take_type({kB32}), {});
  instruction.company = Company::kActive;
  return instruction;
}

Instruction decode_elect(Decoder& decoder, Operation /*operation*/) {
  decoder.needs(90);
  Instruction instruction = with_members(decoder, among_members<elect>, {}, {Pipe::kControl}, kB32, {});
  if (!add_second_output(decoder, instruction)) {
    decoder.refuse("its result is written d|p or _|p");
  }
  return instruction;
}

}  // namespace systole::ptx::arithmetic
