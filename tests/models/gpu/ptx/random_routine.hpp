#pragma once

#include <random>
#include <utility>

#include "toy_warp.hpp"

namespace systole::ptx::toy {

using Function = std::uint64_t (*)(std::uint64_t, std::uint64_t);

struct Operation {
  Idiom idiom;
  Function function;
};

// clang-format off
enum Name : std::uint8_t { kMove, kAdd, kSubtract, kMultiply, kShift, kAnd, kXor, kOr, kMix, kLess, kWiden, kCut };
inline constexpr std::array<Operation, 12> kOperations{{
    {Idiom::kMove,      [](std::uint64_t a, std::uint64_t) { return a; }},
    {Idiom::kAdd,       [](std::uint64_t a, std::uint64_t b) { return a + b; }},
    {Idiom::kSubtract,  [](std::uint64_t a, std::uint64_t b) { return a - b; }},
    {Idiom::kMultiply,  [](std::uint64_t a, std::uint64_t b) { return a * b; }},
    {Idiom::kShiftLeft, [](std::uint64_t a, std::uint64_t b) { return a << (b % 32); }},
    {Idiom::kLogic,     [](std::uint64_t a, std::uint64_t b) { return a & b; }},
    {Idiom::kLogic,     [](std::uint64_t a, std::uint64_t b) { return a ^ b; }},
    {Idiom::kOr,        [](std::uint64_t a, std::uint64_t b) { return a | b; }},
    {Idiom::kNone,      [](std::uint64_t a, std::uint64_t b) -> std::uint64_t { return ((a * 31 + b) * 0x9e3779b97f4a7c15) >> 29U; }},
    {Idiom::kCompare,   [](std::uint64_t a, std::uint64_t b) -> std::uint64_t { return a < b ? 1 : 0; }},
    {Idiom::kExtend,    [](std::uint64_t a, std::uint64_t) { return a; }},
    {Idiom::kNone,      [](std::uint64_t a, std::uint64_t) { return a; }},
}};
// clang-format on

inline void operate(const Instruction& instruction, const Lanes& lanes) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if ((lanes.active >> lane & 1U) != 0) {
      set(lanes, instruction.outputs[0], lane,
          kOperations[instruction.modes[0]].function(get(lanes, instruction.inputs.front(), lane),
                                                     get(lanes, instruction.inputs.back(), lane)));
    }
  }
}

/// Makes routines with any flow graph, irreducible ones too, that end, read nothing unwritten, and in which each lane
/// keeps to memory of its own.
class RandomRoutine {
 public:
  static constexpr std::uint32_t kLastLine = 1;  ///< Of one instruction, in the last block.

  explicit RandomRoutine(unsigned seed) : random_(seed), blocks_(2 + below(14)) {}

  Routine make() && {
    start_block();
    const Operand lane = fresh(Width::kNarrow);
    add({.action = ReadSpecial{Special::kLane}, .outputs = {lane}});
    home_ = compute(kShift, fresh(Width::kNarrow), {lane, number(12)});
    fuel_ = compute(kMove, fresh(Width::kNarrow), {number(12)});
    for (unsigned i = 0; i < (blocks_ % 4 == 0 ? 16 : 4); ++i) {
      for (const Width width : {Width::kNarrow, Width::kWide, Width::kPredicate}) {
        variables_.push_back(compute(kMix, fresh(width), {lane, number(below(99))}));
      }
    }
    for (unsigned block = 1; block < blocks_; ++block) {
      start_block();
      for (unsigned statements = below(3) == 0 ? below(25) : below(3); statements > 0; --statements) {
        statement();
      }
      ending(block);
    }
    start_block();
    std::int64_t offset = 2048;
    for (const Operand& variable : variables_) {
      if (below(3) != 0) {
        store({Space::kShared, offset += 4}, home_, compute(kMix, fresh(Width::kNarrow), {variable, variable}));
      }
    }
    store({Space::kShared, 2048}, home_, home_);
    routine_.blocks.back().code.back().line = kLastLine;
    add({.action = Exit{}, .cost = {Pipe::kControl}});
    return std::move(routine_);
  }

 private:
  unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }
  Operand fresh(Width width) { return routine_.add_register(width); }
  Operand number(std::uint64_t bits) { return routine_.constant(Width::kNarrow, bits); }

  void start_block() {
    routine_.blocks.emplace_back();
    temporaries_.clear();
  }

  void add(Instruction instruction) {
    instruction.guard = guard_;
    instruction.guard_negated = guard_ && negated_;
    routine_.blocks.back().code.push_back(std::move(instruction));
  }

  Operand compute(Name name, Operand output, std::vector<Operand> inputs) {
    add({.execute = operate,
         .modes = {name, 0},
         .outputs = {output},
         .inputs = std::move(inputs),
         .idiom = kOperations[name].idiom});
    return output;
  }

  void store(Place place, Operand address, Operand value) {
    add({.action = Store{place}, .inputs = {address, value}, .cost = {Pipe::kLoadStore}});
  }

  Operand one_of(const std::vector<Operand>& operands, Width width) {
    std::vector<Operand> fitting;
    std::ranges::copy_if(operands, std::back_inserter(fitting), [&](const Operand& one) { return one.width == width; });
    return fitting.empty() ? one_of(variables_, width) : fitting[below(fitting.size())];
  }

  Operand source(Width width) {
    if (below(5) == 0) {
      const std::uint64_t bits = width == Width::kPredicate ? 0 - std::uint64_t{below(2)} : std::uint64_t{below(5)} - 1;
      return routine_.constant(width, bits);
    }
    return one_of(below(2) == 0 ? temporaries_ : variables_, width);
  }

  /// What is new in block 1, through which every lane passes, is a variable from then on.
  Operand destination(Width width) {
    if (guard_ || below(2) == 0) {
      return one_of(below(4) == 0 ? temporaries_ : variables_, width);
    }
    pending_.push_back(fresh(width));
    return pending_.back();
  }

  void access() {
    const Space space = std::array{Space::kShared, Space::kGlobal, Space::kGeneric}[below(3)];
    Operand address = compute(kAnd, fresh(Width::kNarrow), {source(Width::kNarrow), number(4U << below(3))});
    address = compute(kOr, fresh(Width::kNarrow), {address, home_});
    if (space != Space::kShared) {
      address = compute(kWiden, fresh(Width::kWide), {address});
    }
    for (unsigned terms = below(3); terms > 0; --terms) {
      const Operand term = routine_.constant(address.width, std::uint64_t{4} * below(3) - 4);
      address =
          compute(below(2) == 0 ? kAdd : kSubtract, below(2) == 0 ? address : fresh(address.width), {address, term});
    }
    for (std::int64_t offset = 64, end = 68 + std::int64_t{4} * below(5); offset < end; offset += 4) {
      if (below(4) == 0) {
        store({space, offset + std::int64_t{4} * below(2)}, address, source(Width::kNarrow));
      } else {
        add({.action = Load{{space, offset}},
             .outputs = {destination(Width::kNarrow)},
             .inputs = {address},
             .cost = {Pipe::kLoadStore}});
      }
    }
  }

  void arithmetic() {
    const auto width = static_cast<Width>(below(3));
    const auto name = static_cast<Name>(below(3) == 0 ? 0 : below(kOperations.size()));
    if (name == kLess) {
      compute(kLess, destination(Width::kPredicate), {source(Width::kNarrow), source(Width::kNarrow)});
    } else if (name == kWiden) {
      compute(kWiden, destination(Width::kWide), {source(Width::kNarrow)});
    } else if (name == kCut || name == kMove) {
      compute(name, destination(width), {source(name == kCut ? Width::kWide : width)});
    } else {
      compute(width == Width::kPredicate && name < kAnd ? kXor : name, destination(width),
              {source(width), source(width)});
    }
  }

  void statement() {
    if (below(4) == 0) {
      guard_ = source(Width::kPredicate);
      negated_ = below(2) == 0;
    }
    if (guard_ && below(3) == 0) {
      const Operand chosen = compute(kMove, fresh(Width::kNarrow), {source(Width::kNarrow)});
      negated_ = !negated_;
      temporaries_.push_back(compute(kMove, chosen, {source(Width::kNarrow)}));
    } else if (below(4) == 0) {
      access();
    } else {
      arithmetic();
    }
    guard_.reset();
    for (const Operand& written : std::exchange(pending_, {})) {
      (routine_.blocks.size() == 2 ? variables_ : temporaries_).push_back(written);
    }
  }

  /// Whatever may lead back uses fuel.
  void ending(unsigned block) {
    const unsigned kind = below(12);
    Action action = Branch{std::min(blocks_, block + 1 + below(3))};
    std::vector<Operand> inputs;
    if (kind < 3) {
      const Operand left = compute(kLess, fresh(Width::kPredicate), {number(0), fuel_});
      const Operand taken = compute(kAnd, fresh(Width::kPredicate), {left, source(Width::kPredicate)});
      action = Branch{1 + below(block)};
      if (kind == 0) {
        action = Jump{static_cast<std::uint32_t>(routine_.jump_tables.size())};
        routine_.jump_tables.push_back({1 + below(blocks_), 1 + below(blocks_)});
        inputs = {compute(kAnd, fresh(Width::kNarrow), {source(Width::kNarrow), number(1)})};
      }
      guard_ = taken;
      negated_ = false;
      compute(kSubtract, fuel_, {fuel_, number(1)});
    } else if (kind < 8) {
      guard_ = source(Width::kPredicate);
      negated_ = below(2) == 0;
      action = below(12) == 0 ? Action{Exit{}} : action;
    } else if (kind > 9) {
      return;
    }
    add({.action = action, .inputs = inputs, .cost = {Pipe::kControl}});
    guard_.reset();
  }

  std::mt19937 random_;
  unsigned blocks_;
  Routine routine_;
  Operand home_;
  Operand fuel_;
  std::vector<Operand> variables_;
  std::vector<Operand> temporaries_;
  std::vector<Operand> pending_;
  std::optional<Operand> guard_;
  bool negated_ = false;
};

}  // namespace systole::ptx::toy
