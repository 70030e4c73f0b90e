#include <fmt/core.h>

#include <systole/compiler/tpu/maps.hpp>
#include <systole/compiler/tpu/staging.hpp>
#include <systole/compiler/tpu/step_context.hpp>

namespace systole::compiler::tpu {

Place StepContext::place(Cell first, const Shape& shape) const {
  Place place = Place::dense(homes[first.buffer], plan.buffers[first.buffer].type, shape);
  place.address += first.element * hal::size_of(place.type);
  return place;
}

Place StepContext::place(const View& view) const {
  Place result = place(Cell{view.buffer, as_unsigned(view.strides.offset)}, {});
  for (const std::int64_t step : view.strides.steps) {
    result.steps.push_back(step * result.element());
  }
  if (view.shift) {
    const Place cell = fetched(emitter, place(*view.shift, {}), {});
    result.shift = {cell.address, cell.home, view.unit * result.element()};
  }
  return result;
}

Formula StepContext::formula(const Expression& expression, std::size_t rank) const {
  Formula formula;
  for (const Instruction& instruction : expression.code) {
    if (instruction.kind == Instruction::Kind::kLoad) {
      formula.load(place(expression.loads[instruction.index]));
    } else if (instruction.kind == Instruction::Kind::kIndex) {
      formula.index(expression.indices[instruction.index].offset, expression.indices[instruction.index].steps);
    } else if (instruction.kind == Instruction::Kind::kRank) {
      formula.load({kRankCell, DataType::kI32, Steps(rank)});
    } else {
      formula.add(instruction);
    }
  }
  return formula;
}

std::string emit(const StepContext& context, const MapStep& step) {
  MapWork work{step.shape, step.reduced, context.formula(step.expression, step.shape.size()), context.place(step.out)};
  // In place, a box's fetch must not seem to touch what the box before it stores.
  for (Place* load : work.formula.loads()) {
    if (load->home.base == work.out.home.base) {
      load->home.grain = work.out.home.grain = 1;
    }
  }
  const MapTiles tiles = run_map(context.emitter, std::move(work), context.share);
  return fmt::format("{}, in boxes of {}", tiles.by_dma ? "DMA" : "VPU", to_text(tiles.box));
}

}  // namespace systole::compiler::tpu
