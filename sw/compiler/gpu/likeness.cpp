#include <fmt/format.h>

#include <systole/compiler/gpu/likeness.hpp>

namespace systole::compiler::cuda {
namespace {

void describe_arguments(std::span<const GpuArgument> arguments, std::string& text) {
  for (const GpuArgument& argument : arguments) {
    if (const auto* number = std::get_if<NumberArgument>(&argument.value)) {
      text += std::to_string(number->bits);
    } else if (const auto* map = std::get_if<TensorMapArgument>(&argument.value)) {
      text += fmt::format("{}/{}", fmt::join(map->shape, "x"), fmt::join(map->strides, "x"));
    } else if (const auto* members = std::get_if<StructArgument>(&argument.value)) {
      describe_arguments(members->members, text);
    }
    text += ',';
  }
}

}  // namespace

void Likenesses::enter(const Step& step, bool beside_collective) {
  circumstances_ = beside_collective ? "shared " : "alone ";
  std::vector<BufferId> buffers = step.reads();
  for (const BufferId id : buffers) {
    circumstances_ += touched_at_[id] && traffic_ - *touched_at_[id] <= l2_.real() ? 'w' : 'c';
  }
  if (const std::optional<BufferId> written = step.written()) {
    buffers.push_back(*written);
  }
  for (const BufferId id : buffers) {
    touched_at_[id] = traffic_;
    traffic_ += plan_.buffers[id].size().real();
  }
  if (const auto* collective = std::get_if<CollectiveStep>(&step.work)) {
    const CollectiveForm& form = collective->form;
    circumstances_ += fmt::format(" {} {} {}", static_cast<int>(form.kind),
                                  plan_.buffers[collective->in].size().count(), static_cast<int>(form.op));
    for (const std::vector<std::uint32_t>& group : form.groups) {
      circumstances_ += fmt::format(" {}", fmt::join(group, ","));
    }
  }
}

std::size_t Likenesses::number_of(const GpuStep& launch) {
  if (const auto* call = std::get_if<KernelCall>(&launch.work)) {
    circumstances_ +=
        fmt::format(" {} {} {} {} {} ", call->shipped, call->entry, call->grid.x, call->grid.y, call->grid.z);
    describe_arguments(call->arguments, circumstances_);
  }
  circumstances_ += ';';
  return numbers_.try_emplace(circumstances_, numbers_.size() + 1).first->second;
}

}  // namespace systole::compiler::cuda
