#include <fmt/core.h>

#include <systole/compiler/tpu/maps.hpp>
#include <systole/compiler/tpu/matrices.hpp>
#include <systole/compiler/tpu/staging.hpp>
#include <systole/compiler/tpu/step_context.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>
#include <utility>

namespace systole::compiler::tpu {
namespace {

Box box_of(const Box& first, const Box& second, const Box& third) {
  return {end_to_end(first.start, second.start, third.start), end_to_end(first.size, second.size, third.size)};
}

class ProductRun {
 public:
  ProductRun(const StepContext& context, const ProductStep& step)
      : context_(context),
        emitter_(context.emitter),
        step_(step),
        a_(context.place(step.a)),
        b_(context.place(step.b)),
        out_(context.place(step.out)),
        epilogue_(context.formula(step.epilogue, out_.steps.size())),
        by_m_{step.batch.size(), step.batch.size() + step.m.size()},
        by_k_{step.batch.size(), step.batch.size() + step.k.size()} {}

  std::string run() {
    const ProductFacts facts = this->facts();
    auto known = context_.chosen_tiles.find(facts);
    if (known == context_.chosen_tiles.end()) {
      known = context_.chosen_tiles.emplace(facts, choose_tiles(emitter_, facts)).first;
    }
    tiles_ = known->second;
    const ArrayConfig& array = emitter_.core().mxu.array;
    const auto granules = hal::Granules::of(array.rows, array.cols, static_cast<std::uint64_t>(array.dataflow));
    const auto cut = [](const Shape& shape, std::uint64_t most, std::uint64_t granule) {
      return boxes_of(shape, shape.size() == 1 ? Shape{most} : box_size(shape, most, granule));
    };
    const std::vector<Box> batches = cut(step_.batch, tiles_.batch, 1);
    const std::vector<Box> rows = cut(step_.m, tiles_.size.m, granules.m);
    const std::vector<Box> cols = cut(step_.n, tiles_.size.n, granules.n);
    depths_ = cut(step_.k, tiles_.size.k, granules.k);

    const hal::Extent own = context_.share.of(batches.size() * rows.size() * cols.size());
    for (std::uint64_t index = own.start; index < own.start + own.size; ++index) {
      const std::uint64_t col = index % cols.size();
      const std::uint64_t row = index / cols.size() % rows.size();
      if (col == 0) {
        held_a_.clear();
      }
      if (col + row == 0) {
        held_b_.clear();
      }
      result(batches[index / cols.size() / rows.size()], rows[row], cols[col], col);
    }
    finish_last();
    return fmt::format("MXUs, in tiles of batch {}, m {}, n {}, k {}{}", element_count(batches[0].size),
                       element_count(rows[0].size), element_count(cols[0].size), element_count(depths_[0].size),
                       only_narrows() ? "" : "; epilogue on the VPU");
  }

 private:
  /// Whether the MXUs can do the epilogue as they store.
  bool only_narrows() const {
    const std::vector<Instruction>& code = epilogue_.code;
    return code[0].kind == Instruction::Kind::kProduct &&
           (code.size() == 1 || (code.size() == 2 && code[1].kind == Instruction::Kind::kApply &&
                                 code[1].op == ScalarOp::kConvert && hal::is_float(code[1].type)));
  }

  /// `k_last` says which of the two groups of axes is k.
  ProductFacts::Side side_of(const Place& place, const Shape& rows, const Shape& cols, bool k_last,
                             bool may_transpose) const {
    const Shape shape = end_to_end(rows, cols);
    const Place own = place.along(axes_between(by_m_.first, place.steps.size()));
    const Axes order = own.order(shape);
    const bool turned = !order.empty() && order.back() < rows.size();
    const Axes swapped = end_to_end(axes_between(rows.size(), shape.size()), axes_between(0, rows.size()));
    const std::optional<Block> matrix = turned ? matrix_of(own.along(swapped), picked(shape, swapped), cols.size())
                                               : matrix_of(own, shape, rows.size());
    return {hal::size_of(place.type), matrix ? matrix->stride : 0, k_last != turned, !place.in_vmem() || place.shift,
            !matrix || (turned && !may_transpose) || place.type != step_.type};
  }

  ProductFacts facts() const {
    ProductFacts facts{element_count(step_.batch),
                       element_count(step_.m),
                       element_count(step_.n),
                       element_count(step_.k),
                       step_.type,
                       side_of(a_, step_.m, step_.k, true, false),
                       side_of(b_, step_.k, step_.n, false, true),
                       side_of(out_, step_.m, step_.n, true, false),
                       context_.share.count};
    facts.c.rearranged = !only_narrows();
    return facts;
  }

  template <class Key>
  Matrices operand(std::map<Key, Matrices>& held, bool holds, const Key& key, const Box& box, bool is_b) {
    if (const auto found = held.find(key); found != held.end()) {
      return found->second;
    }
    Matrices matrices =
        matrices_of(emitter_, (is_b ? b_ : a_).at(box.start), box.size, is_b ? by_k_ : by_m_, step_.type, is_b);
    if (holds) {
      held.emplace(key, matrices);
    }
    return matrices;
  }

  std::vector<Block> as_blocks(const Place& tile, const Shape& size) const {
    return *blocks_of(tile, size, by_m_.first, by_m_.split);
  }

  void result(const Box& batch, const Box& rows, const Box& cols, std::uint64_t col) {
    const Box box = box_of(batch, rows, cols);
    const Place out = out_.at(box.start);
    const bool narrows = only_narrows();
    const bool direct = narrows && blocks_of(out, box.size, by_m_.first, by_m_.split);
    const DataType sum_type = hal::sum_type(step_.type);
    const Place last = direct ? out : emitter_.tile(narrows ? out.type : sum_type, box.size);
    const Place sums = depths_.size() == 1 || last.type == sum_type ? last : emitter_.tile(sum_type, box.size);
    const std::vector<Block> partial = as_blocks(sums, box.size);
    const MxuTeam team(emitter_, {element_count(rows.size), element_count(cols.size), element_count(depths_[0].size)},
                       step_.type, partial.size());
    for (std::size_t deep = 0; deep < depths_.size(); ++deep) {
      const Matrices a = operand(held_a_, tiles_.holds_a, deep, box_of(batch, rows, depths_[deep]), false);
      const Matrices b = operand(held_b_, tiles_.holds_b, {col, deep}, box_of(batch, depths_[deep], cols), true);
      team.multiply(a, b, deep + 1 == depths_.size() ? as_blocks(last, box.size) : partial,
                    std::span(partial).first(deep == 0 ? 0 : partial.size()));
      finish_last();
    }
    if (!direct) {
      unfinished_ = {box, last};
    }
  }

  /// A result is finished only after the next one's operands have been staged, since those may need the same units.
  void finish_last() {
    if (!unfinished_) {
      return;
    }
    const auto [box, sums] = *std::exchange(unfinished_, std::nullopt);
    if (only_narrows()) {
      store(emitter_, sums, out_.at(box.start), box.size);
      return;
    }
    Formula formula = Formula::of(sums);
    const std::uint32_t root = formula.append(epilogue_.at(box.start), 0);
    run_map(emitter_, {box.size, 0, formula.rooted(root), out_.at(box.start)});
  }

  const StepContext& context_;
  Emitter& emitter_;
  const ProductStep& step_;
  Place a_;
  Place b_;
  Place out_;
  Formula epilogue_;
  MatrixAxes by_m_;
  MatrixAxes by_k_;
  ProductTiles tiles_;
  std::vector<Box> depths_;
  std::map<std::size_t, Matrices> held_a_;
  std::map<std::pair<std::uint64_t, std::size_t>, Matrices> held_b_;
  std::optional<std::pair<Box, Place>> unfinished_;
};

}  // namespace

std::string emit(const StepContext& context, const ProductStep& step) { return ProductRun(context, step).run(); }

}  // namespace systole::compiler::tpu
