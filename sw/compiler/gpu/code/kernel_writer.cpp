#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/compiler/gpu/code/kernel_writer.hpp>

namespace systole::compiler::cuda {

BufferArgument Stored::at(std::int64_t element) const {
  return {start.buffer, start.offset + static_cast<std::uint64_t>(element) * hal::size_of(type)};
}

std::vector<Index> BoundView::addresses(std::span<const Place> places) const {
  std::vector<Index> all;
  for (const Place& place : places) {
    all.push_back(moved(offset_of(place, steps)));
  }
  return all;
}

std::uint64_t BoundView::aligned_run(const Shape& shape, std::size_t axis) const {
  const auto suits = [&](std::uint64_t run) {
    bool aligned = steps[axis] == 1 && shape[axis] % run == 0 && start.is_multiple_of(run * hal::size_of(type));
    for (std::size_t other = 0; other < shape.size(); ++other) {
      aligned = aligned && (other == axis || shape[other] == 1 || steps[other] % static_cast<std::int64_t>(run) == 0);
    }
    return aligned;
  };
  std::uint64_t run = kWidestAccess / hal::size_of(type);
  while (run > 1 && !suits(run)) {
    run /= 2;
  }
  return run;
}

KernelWriter::KernelWriter(std::span<const Stored> buffers, const Shape& grid, unsigned threads)
    : buffers_(buffers), threads_(threads) {
  const std::array sizes{&grid_.x, &grid_.y, &grid_.z};
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    if (grid[axis] > (axis == 0 ? INT32_MAX : UINT16_MAX)) {
      throw InputError(
          fmt::format("it needs a grid of {} blocks, which no GPU allows; make it smaller", to_text(grid)));
    }
    *sizes.at(axis) = static_cast<std::uint32_t>(grid[axis]);
  }
}

Index KernelWriter::thread() { return {*this, b32("mov.u32", "%tid.x"), {0, threads_ - 1}}; }

Index KernelWriter::block(std::size_t axis) {
  const std::array sizes{grid_.x, grid_.y, grid_.z};
  return {*this, b32("mov.u32", fmt::format("%ctaid.{}", "xyz"[axis])), {0, sizes.at(axis) - 1}};
}

Register KernelWriter::rank() {
  if (std::ranges::count(parameters_, ".param .u32 rank") == 0) {
    parameters_.emplace_back(".param .u32 rank");
    arguments_.push_back({NumberArgument{DataType::kU32, 0, NumberArgument::Source::kRank}});
  }
  return b32("ld.param.u32", "[rank]");
}

Index KernelWriter::shared(std::uint64_t bytes) {
  constexpr std::int64_t kMostShared = 1 << 24;
  const Index start = Index(*this, b32("mov.u32", "room"), {0, kMostShared}, kWidestAccess) + shared_;
  shared_ += round_up(bytes, kWidestAccess);
  return start;
}

Index KernelWriter::pointer_to(BufferId buffer, std::int64_t element) {
  const Stored& stored = buffers_[buffer];
  const std::int64_t inside = std::clamp<std::int64_t>(element, 0, static_cast<std::int64_t>(stored.elements) - 1);
  BufferArgument argument = stored.at(inside);
  const std::uint64_t phase = argument.offset % kWidestAccess;
  argument.offset -= phase;
  const auto [known, is_new] = pointers_.try_emplace({argument.buffer, argument.offset}, arguments_.size());
  if (is_new) {
    parameters_.push_back(fmt::format(".param .u64 p{}", known->second));
    arguments_.push_back({argument});
  }
  const Register address = b64("cvta.to.global.u64", b64("ld.param.u64", fmt::format("[p{}]", known->second)));
  return Index::pointer(*this, address, kWidestAccess) + phase + Index(element - inside) * hal::size_of(stored.type);
}

Index KernelWriter::address_of(Cell cell) { return pointer_to(cell.buffer, static_cast<std::int64_t>(cell.element)); }

Index KernelWriter::shift_of(const View& view, const Register& shift) {
  const std::int64_t reach = static_cast<std::int64_t>(buffers_[view.buffer].elements) + std::abs(view.strides.offset);
  const std::int64_t most = std::min<std::int64_t>(reach / std::max<std::int64_t>(std::abs(view.unit), 1), INT32_MAX);
  return Index(*this, shift, {-most, most}).times(view.unit);
}

BoundView KernelWriter::bind(const View& view) {
  BoundView bound{buffers_[view.buffer].type, pointer_to(view.buffer, view.strides.offset), view.strides.steps};
  if (view.shift) {
    bound.start = bound.moved(shift_of(view, load_words(*this, Space::kGlobal, address_of(*view.shift), 4).front()));
  }
  return bound;
}

KernelCall KernelWriter::finish(const std::string& entry) {
  emit("ret");
  std::string text = fmt::format(
      ".version 8.0\n.target {}\n.address_size 64\n\n{}.visible .entry {}({})\n.maxntid {}, 1, 1\n{{\n{}}}\n",
      needs_hopper_ ? "sm_90a" : "sm_80", shared_ == 0 ? "" : ".extern .shared .align 1024 .b8 room[];\n\n", entry,
      fmt::join(parameters_, ", "), threads_, body());
  return {.entry = entry,
          .grid = grid_,
          .block = {threads_},
          .shared = Bytes{shared_},
          .arguments = arguments_,
          .generated = std::make_shared<const std::string>(std::move(text))};
}

}  // namespace systole::compiler::cuda
