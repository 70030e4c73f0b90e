#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/vpu/code.hpp>

namespace systole::vpu {
namespace {

using hal::vpu::Instruction;
using Problem = std::optional<std::string>;

Problem check_operand(unsigned operand) {
  if (operand >= kOperands) {
    return fmt::format("it names operand {}, but a command has operands 0 to {}", operand, kOperands - 1);
  }
  return std::nullopt;
}

class Checker {
 public:
  Checker(std::span<const Instruction> words, unsigned lanes) : words_(words), lanes_(lanes), kinds_(words.size()) {}

  std::variant<Code, std::string> run() {
    code_.sections.emplace_back();
    for (; at_ < words_.size(); ++at_) {
      const OpInfo* info = info_of(words_[at_].op);
      if (info == nullptr || info->op == Op::kTranspose) {
        return fmt::format("word {}: {:#010x} is no instruction", at_, std::bit_cast<std::uint32_t>(words_[at_]));
      }
      if (const Problem problem = take(*info, words_[at_])) {
        return fmt::format("word {} ({}): {}", at_, info->name, *problem);
      }
    }
    if (loop()) {
      return "its last loop has no end";
    }
    if (std::ranges::all_of(code_.operands, [](const OperandUse& use) { return use.stores.empty(); })) {
      return "it stores nothing";
    }
    std::erase_if(code_.sections, [](const Section& section) { return section.steps.empty(); });
    return std::move(code_);
  }

 private:
  enum class Kind : std::uint8_t { kNothing, kPerRow, kPerColumn, kExpired, kAccumulating, kAccumulated };

  std::optional<unsigned> loop() const { return code_.sections.back().loop; }

  Problem take(const OpInfo& info, Instruction word) {
    Step step{word.op, static_cast<std::uint8_t>(at_)};
    if (info.slot == Slot::kNone) {
      return word.op == Op::kLoop || word.op == Op::kEnd ? take_bracket(word) : take_scalar(step, word);
    }
    const std::array fields{word.a, word.b, word.c};
    for (const std::uint8_t source : std::span(fields).first(info.sources)) {
      if (Problem problem = check_source(word.op, source)) {
        return problem;
      }
      step.sources.push_back(source);
    }
    kinds_[at_] = loop() ? Kind::kPerColumn : Kind::kPerRow;
    Problem problem = complete(step, word);
    code_.sections.back().steps.push_back(step);
    return problem;
  }

  Problem take_scalar(Step step, Instruction word) {
    kinds_[at_] = Kind::kPerRow;
    step.immediate = word.a;
    if (word.op == Op::kConstant) {
      if (at_ + 1 == words_.size()) {
        return "the program ends before its value";
      }
      step.immediate = std::bit_cast<std::uint32_t>(words_[++at_]);
    } else if (word.a >= hal::vpu::kParameters) {
      return fmt::format("it names parameter {}, but a command has parameters 0 to {}", word.a,
                         hal::vpu::kParameters - 1);
    }
    code_.scalars.push_back(step);
    return std::nullopt;
  }

  Problem take_bracket(Instruction word) {
    if (word.op == Op::kLoop) {
      if (Problem problem = loop() ? "loops do not nest" : check_operand(word.a)) {
        return problem;
      }
      code_.operands[word.a].bounds_loop = true;
      code_.sections.push_back({word.a});
      return std::nullopt;
    }
    if (!loop()) {
      return "no loop is open";
    }
    std::ranges::replace(kinds_, Kind::kPerColumn, Kind::kExpired);
    std::ranges::replace(kinds_, Kind::kAccumulating, Kind::kAccumulated);
    code_.sections.emplace_back();
    return std::nullopt;
  }

  Problem check_source(Op op, unsigned source) const {
    const Kind kind = source < at_ ? kinds_[source] : Kind::kNothing;
    if (kind == Kind::kNothing) {
      return fmt::format("it uses v{}, which is no value made before it", source);
    }
    if (kind == Kind::kExpired) {
      return fmt::format("v{} belongs to a loop that has ended; compute it again, or store and load it", source);
    }
    if (op == Op::kReduce && (kind != Kind::kAccumulated || loop())) {
      return "it takes an accumulator whose loop has ended, and goes outside any loop";
    }
    if (op != Op::kReduce && (kind == Kind::kAccumulating || kind == Kind::kAccumulated)) {
      return fmt::format("v{} is an accumulator; reduce it after its loop", source);
    }
    return std::nullopt;
  }

  Problem complete(Step& step, Instruction word) {
    switch (word.op) {
      case Op::kLoad:
        return access(step, word.a, word.b);
      case Op::kStore:
        kinds_[at_] = Kind::kNothing;
        return access(step, word.b, word.c);
      case Op::kAccumulate:
        kinds_[at_] = Kind::kAccumulating;
        step.immediate = word.b;
        if (!identity_of(static_cast<Op>(word.b))) {
          return "only sums, products, maxima, minima and bit operations accumulate";
        }
        break;
      case Op::kRotate:
      case Op::kBroadcast:
        step.immediate = word.b + 256U * word.c;
        if (step.immediate >= lanes_) {
          return fmt::format("it names lane {}, but a register has {}", step.immediate, lanes_);
        }
        break;
      case Op::kColumn:
        break;
      default:
        return std::nullopt;
    }
    return loop() ? Problem() : "it works only inside a loop";
  }

  Problem access(Step& step, unsigned operand, unsigned flags) {
    if (Problem problem = check_operand(operand)) {
      return problem;
    }
    if (flags > (hal::vpu::kFloat | hal::vpu::kTransposed)) {
      return fmt::format("{:#x} has unknown flags", flags);
    }
    step.immediate = operand;
    step.transposed = (flags & hal::vpu::kTransposed) != 0;
    if (step.transposed && (step.op == Op::kStore || !loop())) {
      return "only a load inside a loop can transpose";
    }
    OperandUse& use = code_.operands[operand];
    const bool is_float = (flags & hal::vpu::kFloat) != 0;
    if (use.touched() && (use.is_float != is_float || use.transposed != step.transposed)) {
      return fmt::format(
          "operand {} was used in another way before; it is float or integer, and transposed or not, throughout",
          operand);
    }
    use.is_float = is_float;
    use.transposed = step.transposed;
    (step.op == Op::kLoad ? use.loads : use.stores).push_back(step.word);
    if (loop()) {
      use.loops |= 1U << *loop();
    } else {
      use.outside = true;
    }
    return std::nullopt;
  }

  std::span<const Instruction> words_;
  unsigned lanes_;
  std::vector<Kind> kinds_;
  std::size_t at_ = 0;
  Code code_;
};

}  // namespace

std::variant<Code, std::string> check_code(std::span<const Instruction> words, unsigned lanes) {
  if (words.size() > hal::vpu::kMostWords) {
    return fmt::format("it has {} words, and the most is {}", words.size(), hal::vpu::kMostWords);
  }
  return Checker(words, lanes).run();
}

}  // namespace systole::vpu
