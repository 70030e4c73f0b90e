#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/tpu/map_tile.hpp>
#include <systole/compiler/tpu/staging.hpp>
#include <systole/compiler/tpu/vector_code.hpp>

namespace systole::compiler::tpu {
namespace {

/// With 1 for the rows' axes, or for the columns', if it is the same along all of them.
Shape as_needed(Shape shape, std::size_t split, bool rows, bool cols) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = (axis < split ? rows : cols) ? shape[axis] : 1;
  }
  return shape;
}

/// The operation that has about half of the formula before it.
std::optional<std::uint32_t> middle_of(const Formula& formula) {
  std::optional<std::pair<std::size_t, std::uint32_t>> best;
  for (std::uint32_t number = 0; number < formula.root(); ++number) {
    if (!operands_of(formula.code[number]).empty()) {
      const std::size_t before = formula.rooted(number).code.size();
      const std::pair larger_part(std::max(before, formula.code.size() - before), number);
      best = std::min(best.value_or(larger_part), larger_part);
    }
  }
  return best ? std::optional(best->second) : std::nullopt;
}

/// What one program cannot do is cut in two, with a tile between.
void compute(Emitter& emitter, Formula formula, const Shape& shape, std::size_t split, const Block& out) {
  const std::optional<std::uint32_t> rounding = inner_rounding(formula);
  const std::optional<VectorCode> code = rounding ? std::nullopt : code_for(formula, shape, split, out);
  const VectorProgram* program = code ? emitter.programs().program({code->words.data(), code->words.size()}) : nullptr;
  const std::optional<std::uint32_t> cut = rounding || program != nullptr ? rounding : middle_of(formula);
  if (!cut) {
    const VectorProgram& whole = fitting(program);
    emitter.vector(whole, out.rows, code->operands, code->parameters);
    return;
  }
  const DataType type = formula.code[*cut].type;
  const Place between =
      emitter.tile(rounding ? type : held_as(type), as_needed(shape, split, true, formula.varying(shape, split)[*cut]));
  compute(emitter, formula.rooted(*cut), shape, split, operand_of(between, shape, split)->block);
  formula.replace(*cut, between);
  formula = formula.rooted(formula.root());
  compute(emitter, std::move(formula), shape, split, out);
}

}  // namespace

const VpuConfig& vpu_of(const Emitter& emitter) {
  if (!emitter.core().vpu) {
    throw InputError("it needs a vector unit, and this platform has no VPU; try --set vpu.count=1");
  }
  return *emitter.core().vpu;
}

const VectorProgram& fitting(const VectorProgram* program) {
  if (program == nullptr) {
    throw InputError("the VPU has too few registers for it; use a larger vpu.registers");
  }
  return *program;
}

void map_tile(Emitter& emitter, Formula formula, const Shape& shape, std::size_t split, const Place& out) {
  vpu_of(emitter);
  for (Place* load : formula.loads()) {
    *load = fetched(emitter, *load, shape);
    if (!operand_of(*load, shape, split)) {
      const bool wide = load->varies(shape, split, shape.size());
      *load = arranged(emitter, *load, as_needed(shape, split, load->varies(shape, 0, split), wide));
    }
  }
  if (const auto direct = operand_of(out, shape, split); direct && !direct->transposed) {
    compute(emitter, std::move(formula), shape, split, direct->block);
    return;
  }
  const Shape stored = out.extent(shape);
  const Place tile = emitter.tile(out.type, stored);
  compute(emitter, std::move(formula), shape, split, operand_of(tile, shape, split)->block);
  store(emitter, tile, out, stored);
}

}  // namespace systole::compiler::tpu
