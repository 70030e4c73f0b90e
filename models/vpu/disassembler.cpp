#include <fmt/format.h>

#include <bit>
#include <systole/vpu/schedule.hpp>

namespace systole::vpu {
namespace {

using Steps = std::array<const Step*, hal::vpu::kMostWords>;

Steps steps_by_word(const Code& code) {
  Steps steps{};
  for (const Step& step : code.scalars) {
    steps[step.word] = &step;
  }
  for (const Section& section : code.sections) {
    for (const Step& step : section.steps) {
      steps[step.word] = &step;
    }
  }
  return steps;
}

std::string value_text(const Step& step) {
  if (step.op == Op::kConstant) {
    return fmt::format("{:#x}", step.immediate);
  }
  return step.op == Op::kParameter ? fmt::format("p{}", step.immediate) : fmt::format("v{}", step.word);
}

std::string register_text(Register which, const Steps& steps) {
  if (which.kind == Register::Kind::kScalar) {
    return value_text(*steps[which.number]);
  }
  return fmt::format("{}{}", which.kind == Register::Kind::kFixed ? 'f' : 'r', which.number);
}

std::string line(Op op, const Step& step, const std::string& result, std::vector<std::string> arguments) {
  std::string text = op == Op::kStore ? "" : result + " = ";
  text += info_of(op)->name;
  if (op == Op::kLoad || op == Op::kStore) {
    arguments.push_back(fmt::format("[{}]{}", step.immediate, step.transposed ? "'" : ""));
  } else if (op == Op::kAccumulate) {
    text += fmt::format(".{}", info_of(static_cast<Op>(step.immediate))->name);
  } else if (op == Op::kRotate || op == Op::kBroadcast) {
    arguments.push_back(std::to_string(step.immediate));
  }
  return arguments.empty() ? text : fmt::format("{} {}", text, fmt::join(arguments, ", "));
}

std::string bundles_text(const Stage& stage, const Steps& steps) {
  std::vector<std::vector<std::string>> bundles(stage.interval);
  for (const Operation& operation : stage.operations) {
    std::vector<std::string> sources;
    for (const Register source : operation.sources) {
      sources.push_back(register_text(source, steps));
    }
    std::string text = line(operation.op, *steps[operation.word], register_text(operation.result, steps), sources);
    if (operation.time >= stage.interval) {
      text += fmt::format(" @{}", operation.time / stage.interval);
    }
    bundles[operation.time % stage.interval].push_back(text);
  }
  std::string text;
  for (std::size_t i = 0; i < bundles.size(); ++i) {
    if (!bundles[i].empty()) {
      text += fmt::format("{:4}: {}\n", i, fmt::join(bundles[i], " | "));
    }
  }
  return text;
}

}  // namespace

std::string disassemble(const Code& code) {
  const Steps steps = steps_by_word(code);
  std::string text;
  for (const Section& section : code.sections) {
    if (section.loop) {
      text += fmt::format("for columns of [{}]:\n", *section.loop);
    }
    for (const Step& step : section.steps) {
      std::vector<std::string> sources;
      for (const std::uint8_t source : step.sources) {
        sources.push_back(value_text(*steps[source]));
      }
      text += fmt::format("{}{}\n", section.loop ? "  " : "", line(step.op, step, value_text(step), sources));
    }
  }
  return text;
}

std::string disassemble(const Code& code, const Schedule& schedule) {
  const Steps steps = steps_by_word(code);
  std::string text = fmt::format("row groups a pass: {}\n", schedule.jam);
  for (const Stage& stage : schedule.stages) {
    const std::string straight = schedule.unrolled ? "for passes" : "once";
    text += fmt::format("{}: interval {}, length {}\n{}",
                        stage.loop ? fmt::format("for columns of [{}]", *stage.loop) : straight, stage.interval,
                        stage.length, bundles_text(stage, steps));
  }
  return text;
}

}  // namespace systole::vpu
