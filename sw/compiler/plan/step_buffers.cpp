#include <algorithm>
#include <systole/compiler/plan/step_buffers.hpp>

namespace systole::compiler {
namespace {

struct BufferVisitor {
  const std::function<void(BufferId&, BufferUse)>& visit;

  void view(View& view, BufferUse use = BufferUse::kData) const {
    if (view.shift) {
      visit(view.shift->buffer, BufferUse::kSteering);
    }
    visit(view.buffer, use);
  }

  void loads(Expression& expression) const {
    for (View& load : expression.loads) {
      view(load);
    }
  }

  void operator()(MapStep& step) const {
    loads(step.expression);
    view(step.out, BufferUse::kResult);
  }

  void operator()(ProductStep& step) const {
    view(step.a);
    view(step.b);
    loads(step.epilogue);
    view(step.out, BufferUse::kResult);
  }

  void operator()(AttentionStep& step) const {
    view(step.q);
    view(step.k);
    view(step.v);
    loads(step.score);
    if (step.page_table) {
      view(*step.page_table, BufferUse::kSteering);
    }
    view(step.out, BufferUse::kResult);
  }

  void operator()(GatherStep& step) const {
    visit(step.shifts.buffer, BufferUse::kSteering);
    view(step.source);
    visit(step.out, BufferUse::kResult);
  }

  void operator()(ScatterStep& step) const {
    visit(step.shifts.buffer, BufferUse::kSteering);
    visit(step.patches.buffer, BufferUse::kData);
    view(step.target, BufferUse::kResult);
  }

  void operator()(CollectiveStep& step) const {
    visit(step.in, BufferUse::kData);
    visit(step.out, BufferUse::kResult);
  }

  void operator()(JumpStep& step) const {
    if (step.condition) {
      visit(step.condition->buffer, BufferUse::kSteering);
    }
  }
};

}  // namespace

void for_each_buffer(Step& step, const std::function<void(BufferId&, BufferUse)>& visit) {
  std::visit(BufferVisitor{visit}, step.work);
}

// The visitors below change nothing.

std::vector<BufferId> Step::reads() const {
  std::vector<BufferId> buffers;
  for_each_buffer(const_cast<Step&>(*this), [&](BufferId buffer, BufferUse use) {
    if ((use != BufferUse::kResult || std::holds_alternative<ScatterStep>(work)) &&
        std::ranges::count(buffers, buffer) == 0) {
      buffers.push_back(buffer);
    }
  });
  return buffers;
}

std::optional<BufferId> Step::written() const {
  std::optional<BufferId> result;
  for_each_buffer(const_cast<Step&>(*this),
                  [&](BufferId buffer, BufferUse use) { result = use == BufferUse::kResult ? buffer : result; });
  return result;
}

}  // namespace systole::compiler
