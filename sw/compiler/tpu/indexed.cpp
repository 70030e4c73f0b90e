// Gathers and scatters. The scalar core reads each shift, and aims a DMA with it.
#include <fmt/core.h>

#include <algorithm>
#include <systole/compiler/tpu/maps.hpp>
#include <systole/compiler/tpu/staging.hpp>
#include <systole/compiler/tpu/step_context.hpp>

namespace systole::compiler::tpu {
namespace {

/// The shifts that are fetched at once.
std::uint64_t shifts_at_once(const Emitter& emitter) {
  constexpr std::uint64_t kMost = 4096;
  constexpr std::uint64_t kShareOfRoom = 64;
  return std::clamp<std::uint64_t>(emitter.room() / kShareOfRoom, 1, kMost);
}

/// With a first axis along which it takes the next of the cells as its shift.
Place moved_by(const Place& place, const Place& cells, std::int64_t unit) {
  Place moved = place.spread(axes_between(1, place.steps.size() + 1), place.steps.size() + 1);
  moved.shift = {cells.address, cells.home, unit * place.element()};
  return moved;
}

/// Reads the targets of a few patches, combines, and writes them back. Patches with the same shift are first combined
/// with one another, so all of them write the same.
class CombiningScatter {
 public:
  CombiningScatter(const StepContext& context, const ScatterStep& step)
      : emitter_(context.emitter), step_(step), target_(context.place(step.target)) {
    constexpr std::uint64_t kPatches = 16;
    constexpr std::uint64_t kSingleElements = 128;
    constexpr std::uint64_t kTileShare = 64;
    const auto [low, high] = target_.bounds(step.shape);
    const std::uint64_t elements = element_count(step.shape);
    const std::uint64_t most = std::max<std::uint64_t>(emitter_.room() / kTileShare, 1);
    const bool may_overlap_partly = high - low > as_unsigned(std::abs(step.unit) * target_.element());
    together_ = may_overlap_partly
                    ? 1
                    : std::clamp<std::uint64_t>(most / elements, 1, elements == 1 ? kSingleElements : kPatches);
    parts_ = boxes_of(step.shape, box_size(step.shape, most));
  }

  std::uint64_t together() const { return together_; }

  void run(const Place& cells, const Place& patches, std::uint64_t count) {
    // A patch that is left out still reads, from where a shift of 0 leads.
    Formula clamp = Formula::of(cells);
    clamp.apply(ScalarOp::kMax, DataType::kI32, {0, clamp.constant(DataType::kI32, 0)});
    const Place safe = emitter_.tile(DataType::kI32, {count});
    const bool steers = emitter_.exchange_steering(true);
    run_map(emitter_, {{count}, 0, clamp, safe});
    emitter_.exchange_steering(steers);
    for (std::uint64_t first = 0; first < count; first += together_) {
      for (const Box& part : parts_) {
        const Shape shape = end_to_end({std::min(together_, count - first)}, part.size);
        target_.home.writer = emitter_.new_writer();
        const Place target = target_.at(part.start);
        const Place old = emitter_.tile(target.type, shape);
        emitter_.copy_each(moved_by(target, safe.at({first}), step_.unit), old, shape, false);
        const Place fresh = fetched(emitter_, patches.at(end_to_end({first}, part.start)), shape);
        emitter_.copy_each(combined(old, fresh, cells.at({first}), shape),
                           moved_by(target, cells.at({first}), step_.unit), shape, true);
      }
    }
  }

 private:
  /// Over [patch, its axes..., other patch].
  Place combined(const Place& old, const Place& fresh, const Place& cells, const Shape& shape) {
    const std::size_t last = shape.size();
    const Axes own = axes_between(0, last);
    const DataType type = old.type == DataType::kBool ? old.type : held_as(old.type);
    Formula formula = Formula::of(old.spread(own, last + 1));
    std::uint32_t term = formula.load(fresh.spread(end_to_end({last}, axes_between(1, last)), last + 1));
    if (shape[0] > 1) {
      const std::uint32_t same =
          formula.apply(ScalarOp::kEq, DataType::kBool,
                        {formula.load(cells.spread({0}, last + 1)), formula.load(cells.spread({last}, last + 1))});
      term = formula.apply(ScalarOp::kSelect, type, {same, term, formula.constant(type, identity_of(*step_.op, type))});
      term = formula.reduce(*step_.op, type, term);
    }
    formula.apply(*step_.op, type, {0, term});
    Place result = emitter_.tile(old.type, shape);
    run_map(emitter_,
            {end_to_end(shape, {shape[0]}), shape[0] > 1 ? 1U : 0U, std::move(formula), result.spread(own, last + 1)});
    return result;
  }

  Emitter& emitter_;
  const ScatterStep& step_;
  Place target_;
  std::uint64_t together_ = 1;
  std::vector<Box> parts_;  ///< Of a patch.
};

}  // namespace

std::string emit(const StepContext& context, const GatherStep& step) {
  Emitter& emitter = context.emitter;
  const Place source = context.place(step.source);
  const Place shifts = context.place(step.shifts, {step.count});
  const Place out = context.place(Cell{step.out}, end_to_end({step.count}, step.shape));
  for (const Box& some : boxes_of({step.count}, {shifts_at_once(emitter)})) {
    const Place cells = fetched(emitter, shifts.at(some.start), some.size);
    emitter.copy_each(moved_by(source, cells, step.unit), out.at(some.start), end_to_end(some.size, step.shape), false);
  }
  return "a DMA for each part";
}

std::string emit(const StepContext& context, const ScatterStep& step) {
  Emitter& emitter = context.emitter;
  const Place shifts = context.place(step.shifts, {step.count});
  const Place patches = context.place(step.patches, end_to_end({step.count}, step.shape));
  std::optional<CombiningScatter> combining;
  if (step.op) {
    combining.emplace(context, step);
  }
  for (const Box& some : boxes_of({step.count}, {shifts_at_once(emitter)})) {
    const Place cells = fetched(emitter, shifts.at(some.start), some.size);
    if (combining) {
      combining->run(cells, patches.at(some.start), some.size[0]);
    } else {
      emitter.copy_each(patches.at(some.start), moved_by(context.place(step.target), cells, step.unit),
                        end_to_end(some.size, step.shape), true);
    }
  }
  return combining ? fmt::format("read, combined on the VPU and written, {} at a time", combining->together())
                   : "a DMA for each part";
}

}  // namespace systole::compiler::tpu
