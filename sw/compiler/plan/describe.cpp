#include <fmt/format.h>

#include <systole/compiler/plan/plan.hpp>

namespace systole::compiler {
namespace {

class StepWriter {
 public:
  explicit StepWriter(const Plan& plan) : plan_(plan) {}

  std::string operator()(const MapStep& step) const {
    const std::string reduced = step.reduced > 0 ? fmt::format(", reducing the last {}", step.reduced) : "";
    return fmt::format("map over {}{}: {} = {}", to_text(step.shape), reduced, text(step.out), text(step.expression));
  }

  std::string operator()(const ProductStep& step) const {
    return fmt::format("{} product of {} and {}, batch {}, m {}, n {}, k {}: {} = {}", systole::name_of(step.type),
                       text(step.a), text(step.b), to_text(step.batch), to_text(step.m), to_text(step.n),
                       to_text(step.k), text(step.out), text(step.epilogue));
  }

  std::string operator()(const AttentionStep& step) const {
    return fmt::format("attention of {}, {} and {}, batch {}, {} x {} heads, {} queries, {} keys{}{}: {}; score = {}",
                       text(step.q), text(step.k), text(step.v), step.batch, step.heads, step.group, step.queries,
                       step.form.keys,
                       step.form.window   ? fmt::format(", a window of {}", *step.form.window)
                       : step.form.causal ? ", causal"
                                          : "",
                       step.page_table ? ", paged" : "", text(step.out), text(step.score));
  }

  std::string operator()(const GatherStep& step) const {
    return fmt::format("gather {} parts of {} from {}, by b{} x {}, into b{}", step.count, to_text(step.shape),
                       text(step.source), step.shifts.buffer, step.unit, step.out);
  }

  std::string operator()(const ScatterStep& step) const {
    return fmt::format("scatter {} parts of {} from b{}, by b{} x {}, into {}{}{}", step.count, to_text(step.shape),
                       step.patches.buffer, step.shifts.buffer, step.unit, text(step.target), step.op ? " with " : "",
                       step.op ? name_of(*step.op) : "");
  }

  std::string operator()(const CollectiveStep& step) const {
    constexpr std::array kKinds{"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "permute"};
    return fmt::format("{} of b{} into b{}, in {} groups", kKinds[static_cast<std::size_t>(step.form.kind)], step.in,
                       step.out, step.form.groups.size());
  }

  std::string operator()(const JumpStep& step) const {
    return fmt::format("go to step {}{}", step.target,
                       step.condition ? fmt::format(" unless b{}", step.condition->buffer) : "");
  }

 private:
  static std::string text(const Strides& strides) {
    const std::string offset = strides.offset != 0 ? fmt::format("{}; ", strides.offset) : "";
    return fmt::format("<{}{}>", offset, fmt::join(strides.steps, ","));
  }

  std::string text(const View& view) const {
    const std::string shift = view.shift ? fmt::format("+b{}x{}", view.shift->buffer, view.unit) : "";
    return fmt::format("b{}:{}{}{}", view.buffer, systole::name_of(plan_.buffers[view.buffer].type), text(view.strides),
                       shift);
  }

  std::string text(const Expression& expression, const Instruction& instruction,
                   const std::vector<std::string>& names) const {
    const auto& operands = instruction.operands;
    switch (instruction.kind) {
      case Instruction::Kind::kLoad:
        return text(expression.loads[instruction.index]);
      case Instruction::Kind::kConstant:
        return fmt::format("{:.9g}", value_of(instruction.type, instruction.bits));
      case Instruction::Kind::kIndex:
        return "index" + text(expression.indices[instruction.index]);
      case Instruction::Kind::kRank:
        return "rank";
      case Instruction::Kind::kProduct:
        return "product";
      case Instruction::Kind::kReduce:
        return fmt::format("reduce_{}({})", name_of(instruction.op), names[operands[0]]);
      case Instruction::Kind::kApply:
        break;
    }
    std::string call(instruction.op == ScalarOp::kConvert ? systole::name_of(instruction.type)
                                                          : name_of(instruction.op));
    for (unsigned i = 0; i < arity_of(instruction.op); ++i) {
      call += (i == 0 ? "(" : ", ") + names[operands[i]];
    }
    return call + ")";
  }

  /// What is used more than once gets a name.
  std::string text(const Expression& expression) const {
    std::vector<unsigned> uses(expression.code.size());
    for (const Instruction& instruction : expression.code) {
      const unsigned count = instruction.kind == Instruction::Kind::kApply
                                 ? arity_of(instruction.op)
                                 : instruction.kind == Instruction::Kind::kReduce;
      for (unsigned i = 0; i < count; ++i) {
        ++uses[instruction.operands[i]];
      }
    }
    std::vector<std::string> names;
    std::string where;
    for (const Instruction& instruction : expression.code) {
      std::string own = text(expression, instruction, names);
      if (uses[names.size()] > 1 && instruction.kind != Instruction::Kind::kConstant) {
        where += fmt::format("{} t{} = {}", where.empty() ? " where" : ",", names.size(), own);
        own = fmt::format("t{}", names.size());
      }
      names.push_back(std::move(own));
    }
    return names.back() + where;
  }

  const Plan& plan_;
};

}  // namespace

std::string describe(const Plan& plan, const Step& step) { return std::visit(StepWriter(plan), step.work); }

}  // namespace systole::compiler
