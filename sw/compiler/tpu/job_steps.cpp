#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <systole/common/errors.hpp>
#include <systole/compiler/backend.hpp>
#include <systole/compiler/tpu/job_steps.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/operand_type.hpp>
#include <systole/numerics/passes.hpp>
#include <utility>

namespace systole::compiler::tpu {
namespace {

std::optional<DataType> multiplied_type(const Plan& plan, const Step& step) {
  if (const auto* attention = std::get_if<AttentionStep>(&step.work)) {
    return plan.buffers[attention->q.buffer].type;
  }
  const auto* product = std::get_if<ProductStep>(&step.work);
  return product != nullptr ? std::optional(product->type) : std::nullopt;
}

/// The fastest of the types that have a twentieth of the flops, as on a GPU. Against a slower one's peak, utilisation
/// could be well above 1.
DataType leading_type(const MxuConfig& mxu, const std::map<DataType, std::uint64_t>& flops) {
  std::uint64_t all = 0;
  for (const auto& [type, count] : flops) {
    all += count;
  }
  std::pair<unsigned, std::uint64_t> best;
  DataType leading = mxu.floats ? DataType::kBf16 : DataType::kI8;
  for (const auto& [type, count] : flops) {
    if (const std::pair merit{mxu.rate(type), count}; count >= all / 20 && merit > best) {
      best = merit;
      leading = type;
    }
  }
  return leading;
}

void note_types(const Plan& plan, const MxuConfig& mxu, Job& job) {
  std::map<DataType, std::uint64_t> flops;
  for (const Step& step : plan.steps) {
    if (const std::optional<DataType> type = multiplied_type(plan, step)) {
      if (hal::is_float(*type) && !mxu.floats) {
        throw InputError(
            fmt::format("{} multiplies {}, but this platform's MXU multiplies only i8 (mxu.floats is false)",
                        title_of(step), systole::name_of(*type)));
      }
      flops[*type] += step.flops;
    }
  }
  job.flop_type = leading_type(mxu, flops);
  if (std::ranges::any_of(flops, [&](const auto& own) { return mxu.rate(own.first) != mxu.rate(job.flop_type); })) {
    job.notes.push_back(fmt::format("products run at several rates, and utilisation is against the peak for {}",
                                    systole::name_of(job.flop_type)));
  }
  for (const auto& [type, count] : flops) {
    if (passes_of(type) > 1) {
      job.notes.push_back(fmt::format("products of {0} run as {1} bf16 passes, so they reach at most 1/{1} of the peak",
                                      systole::name_of(type), passes_of(type)));
    } else {
      note_operand_type(mxu, type, job);
    }
  }
}

}  // namespace

std::string title_of(const Step& step) {
  return fmt::format("step {}{}", in_quotes(step.name), step.line > 0 ? fmt::format(" (line {})", step.line) : "");
}

CompiledSteps list_steps(const Plan& plan, const MxuConfig& mxu, unsigned chips, Job& job) {
  note_types(plan, mxu, job);
  CompiledSteps compiled;
  std::map<BufferId, std::uint32_t> arriving;  // The collectives whose results nothing has read yet.
  for (std::uint32_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    compiled.steps.push_back({step.name, step.flops * chips, index + 1, {}, shares_row(plan, index)});
    compiled.jumps = compiled.jumps || std::holds_alternative<JumpStep>(step.work);
    job.flops += step.flops * chips;
    for (const BufferId id : step.reads()) {
      if (const auto collective = arriving.extract(id)) {
        compiled.steps[collective.mapped()].due = index;
      }
    }
    if (const auto* collective = std::get_if<CollectiveStep>(&step.work)) {
      compiled.steps.back().due = std::numeric_limits<std::uint32_t>::max();
      arriving[collective->out] = index;
      compiled.chips_may_differ = compiled.chips_may_differ || collective->form.kind == CollectiveForm::Kind::kPermute;
    }
    compiled.chips_may_differ = compiled.chips_may_differ || std::holds_alternative<JumpStep>(step.work);
  }
  return compiled;
}

}  // namespace systole::compiler::tpu
