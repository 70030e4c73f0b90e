#include <algorithm>
#include <systole/compiler/passes/lifetimes.hpp>
#include <systole/compiler/plan/step_buffers.hpp>
#include <utility>

namespace systole::compiler {
namespace {

/// Marks all that the marked ones lead to, but not the barred ones.
void spread_marks(std::vector<bool>& marked, const std::vector<std::vector<BufferId>>& next,
                  const std::vector<bool>& barred) {
  std::vector<BufferId> waiting;
  for (BufferId id = 0; id < marked.size(); ++id) {
    if (marked[id]) {
      waiting.push_back(id);
    }
  }
  while (!waiting.empty()) {
    const BufferId id = waiting.back();
    waiting.pop_back();
    for (const BufferId other : next[id]) {
      if (!marked[other] && !barred[other]) {
        marked[other] = true;
        waiting.push_back(other);
      }
    }
  }
}

/// What a loop uses from before it is needed until its last pass.
void keep_through_loop(Plan& plan, std::uint32_t first, std::uint32_t last) {
  for (std::uint32_t index = first; index <= last; ++index) {
    for_each_buffer(plan.steps[index], [&](BufferId id, BufferUse) {
      PlanBuffer& buffer = plan.buffers[id];
      buffer.last_step = buffer.first_step < first ? last : buffer.last_step;
    });
  }
}

}  // namespace

void find_lifetimes(Plan& plan) {
  const auto end = static_cast<std::uint32_t>(std::max<std::size_t>(plan.steps.size(), 1) - 1);
  std::vector<bool> seen(plan.buffers.size());
  std::vector<std::optional<BufferId>> being_sent(plan.buffers.size());  // By the collective's result.
  for (std::uint32_t index = 0; index < plan.steps.size(); ++index) {
    for_each_buffer(plan.steps[index], [&](BufferId id, BufferUse) {
      plan.buffers[id].first_step = seen[id] ? plan.buffers[id].first_step : index;
      plan.buffers[id].last_step = index;
      seen[id] = true;
      if (const auto sent = std::exchange(being_sent[id], std::nullopt)) {
        plan.buffers[*sent].last_step = index;
      }
    });
    if (const auto* collective = std::get_if<CollectiveStep>(&plan.steps[index].work)) {
      being_sent[collective->out] = collective->in;
    } else if (const auto* jump = std::get_if<JumpStep>(&plan.steps[index].work);
               jump != nullptr && jump->target <= index) {
      keep_through_loop(plan, jump->target, index);
    }
  }
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    if (!plan.buffers[id].is_temporary()) {
      plan.buffers[id].first_step = 0;
      plan.buffers[id].last_step = end;
    }
    if (being_sent[id]) {
      plan.buffers[*being_sent[id]].last_step = end;
    }
  }
}

void find_control_buffers(Plan& plan) {
  const std::size_t count = plan.buffers.size();
  std::vector<std::vector<BufferId>> sources(count);
  std::vector<std::vector<BufferId>> results(count);
  std::vector<bool> steers(count);
  std::vector<bool> unknown(count);
  for (BufferId id = 0; id < count; ++id) {
    unknown[id] = hal::is_float(plan.buffers[id].type);
  }
  for (Step& step : plan.steps) {
    const std::optional<BufferId> written = step.written();
    for_each_buffer(step, [&](BufferId id, BufferUse use) {
      steers[id] = steers[id] || use == BufferUse::kSteering;
      if (written && use != BufferUse::kResult) {
        sources[*written].push_back(id);
        results[id].push_back(*written);
      }
    });
    if (std::holds_alternative<ProductStep>(step.work)) {
      unknown[*written] = true;
    }
  }
  spread_marks(unknown, results, std::vector<bool>(count));
  for (BufferId id = 0; id < count; ++id) {
    steers[id] = steers[id] && !unknown[id];
  }
  spread_marks(steers, sources, unknown);
  for (BufferId id = 0; id < count; ++id) {
    plan.buffers[id].is_control = steers[id];
  }
}

std::optional<std::string> step_steered_by_floats(const Plan& plan) {
  for (Step step : plan.steps) {
    bool steered = false;
    for_each_buffer(step, [&](BufferId id, BufferUse use) {
      steered = steered || (use == BufferUse::kSteering && !plan.buffers[id].is_control);
    });
    if (steered) {
      return std::move(step.name);
    }
  }
  return std::nullopt;
}

}  // namespace systole::compiler
