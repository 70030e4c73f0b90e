#include <algorithm>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/compiler/tpu/collectives.hpp>

namespace systole::compiler::tpu {
namespace {

constexpr std::uint64_t kArgumentBytes = sizeof(hal::CollectiveArguments);

Collective as_collective(const Plan& plan, const CollectiveStep& step) {
  constexpr std::array kKinds{CollectiveKind::kAllReduce, CollectiveKind::kAllGather, CollectiveKind::kReduceScatter,
                              CollectiveKind::kAllToAll, CollectiveKind::kPermute};
  const std::map<ScalarOp, Reduction> reductions{
      {ScalarOp::kAdd, Reduction::kSum}, {ScalarOp::kMul, Reduction::kProduct}, {ScalarOp::kMax, Reduction::kMax},
      {ScalarOp::kMin, Reduction::kMin}, {ScalarOp::kAnd, Reduction::kAnd},     {ScalarOp::kOr, Reduction::kOr}};
  const CollectiveKind kind = kKinds.at(static_cast<std::size_t>(step.form.kind));
  Collective collective{kind, reductions.at(step.form.op), plan.buffers[step.in].type,
                        plan.buffers[kind == CollectiveKind::kAllGather ? step.out : step.in].elements};
  if (kind != CollectiveKind::kPermute) {
    collective.groups = step.form.groups;
    return collective;
  }
  for (const auto& pair : step.form.groups) {
    collective.pairs.emplace_back(pair.at(0), pair.at(1));
  }
  return collective;
}

}  // namespace

Collectives::Collectives(const Plan& plan, const TpuConfig& tpu, const Slice& slice) : chips_(slice.chips()) {
  const Bytes spare = std::max(tpu.core.vmem.size / 8, std::min(tpu.core.vmem.size / 2, 64_KiB));
  for (std::uint32_t index = 0; index < plan.steps.size(); ++index) {
    const auto* step = std::get_if<CollectiveStep>(&plan.steps[index].work);
    if (step == nullptr) {
      continue;
    }
    const Collective collective = as_collective(plan, *step);
    Planned planned = in_context(plan.steps[index].name, [&] {
      return Planned{{tpu, slice, collective, {spare}}, channels_.of(collective), planned_.size()};
    });
    vmem_ = std::max(vmem_, planned.collective.vmem());
    scratch_ = std::max(scratch_, planned.collective.scratch());
    planned_.emplace(index, std::move(planned));
  }
}

void Collectives::add_buffers(Job& job) {
  if (empty()) {
    return;
  }
  first_buffer_ = job.buffers.size();
  Buffer arguments{"collective-arguments", DataType::kU8, {planned_.size() * kArgumentBytes}, Buffer::Role::kControl};
  arguments.spread = Buffer::Spread::stacked(chips_, arguments.shape);
  arguments.contents = Tensor::zeros(arguments.type, arguments.whole_shape());
  job.buffers.push_back(std::move(arguments));
  job.buffers.push_back({"collective-scratch", DataType::kU8, {scratch_.count()}, Buffer::Role::kOutput});
}

std::string Collectives::emit(const StepContext& context, Schedule& schedule, std::uint32_t step, const Slots& slots,
                              Job& job) const {
  const auto& work = std::get<CollectiveStep>(context.plan.steps[step].work);
  const Planned& planned = planned_.at(step);
  const Home& in = context.homes[work.in];
  const Home& out = context.homes[work.out];
  Buffer& table = job.buffers[first_buffer_];
  for (unsigned rank = 0; rank < chips_; ++rank) {
    const hal::CollectiveArguments arguments = planned.collective.arguments(
        rank, 0,
        {in.base, out.base, job.buffers[first_buffer_ + 1].address, hal::map::kVmem + kCellBytes, planned.channel});
    std::memcpy(&table.contents->bytes[(rank * planned_.size() + planned.number) * kArgumentBytes], &arguments,
                kArgumentBytes);
  }
  const Shape bytes{kArgumentBytes};
  const Address slot = slots.base + planned.number % slots.count * kArgumentBytes;
  const Place held = Place::dense({slot, kArgumentBytes, 1, context.emitter.new_writer()}, DataType::kU8, bytes);
  context.emitter.copy(Place::dense({table.address + planned.number * kArgumentBytes}, DataType::kU8, bytes), held,
                       bytes);
  schedule.add_collective(step, slot, planned.collective.estimated_cycles(),
                          std::array{reading(held, bytes), Touch{in.base, in.base + in.size},
                                     Touch{out.base, out.base + out.size, out.writer}});
  return planned.collective.note();
}

}  // namespace systole::compiler::tpu
