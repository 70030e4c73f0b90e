// A plan as commands for bare arrays, which multiply matrices where they lie and do nothing else.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/backend.hpp>
#include <systole/compiler/plan/storage.hpp>
#include <systole/compiler/tpu/job_steps.hpp>
#include <systole/compiler/tpu/place.hpp>
#include <systole/host/matmul/matmul_planner.hpp>

namespace systole::compiler {
namespace tpu {
namespace {

/// One of a product's three views, as [batch..., rows..., columns...].
struct ArrayOperand {
  View view;
  Shape rows;
  Shape cols;
};

[[noreturn]] void refuse_on_array(const Step& step, std::string_view why) {
  throw InputError(fmt::format("{}: {}; try -p tpu-v5e", title_of(step), why));
}

/// Lays a tensor out as the dense matrices that a view of it gives.
Buffer::Layout unfolded(const Strides& strides, const Shape& shape, DataType type) {
  const auto list_runs = [strides, shape, element = hal::size_of(type)](const Buffer::Layout::Visit& visit) {
    const std::uint64_t run = strides.steps.back() == 1 ? shape.back() : 1;
    for (std::uint64_t first = 0, end = element_count(shape); first < end; first += run) {
      std::int64_t place = strides.offset;
      std::uint64_t rest = first;
      for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
        place += as_signed(rest % shape[axis]) * strides.steps[axis];
      }
      visit(as_unsigned(place) * element, first * element, Bytes{run * element});
    }
  };
  return {dense_size(type, shape), list_runs, list_runs};
}

class ArrayLowering {
 public:
  ArrayLowering(const Plan& plan, const BareArrayConfig& array)
      : plan_(plan), array_(array), mentions_(plan.buffers.size()) {}

  Lowered run() && {
    Job& job = lowered_.job;
    CompiledSteps compiled = list_steps(plan_, array_.mxu, 1, job);
    std::vector<ProductStep> products;
    for (const Step& step : plan_.steps) {
      products.push_back(product_of(step));
      for (const View* view : {&products.back().a, &products.back().b, &products.back().out}) {
        ++mentions_[view->buffer];
      }
    }
    locations_ = add_buffers(job, plan_);
    for (std::size_t index = 0; index < products.size(); ++index) {
      lay_out(plan_.steps[index], products[index]);
    }
    place_buffers(job.buffers, BareArrayConfig::kMemory);
    for (std::size_t index = 0; index < products.size(); ++index) {
      compiled.steps[index].rounds = rounds_of(products[index]);
      lowered_.tiles.push_back(fmt::format("whole, in {} rounds of commands", compiled.steps[index].rounds.size()));
    }
    for (BufferId id = 0; id < plan_.buffers.size(); ++id) {
      lowered_.places.push_back(fmt::format("hbm+{:#x}", place_of({id}).address - hal::map::kHbm));
    }
    if (std::ranges::any_of(job.buffers, [](const Buffer& buffer) { return buffer.layout.has_value(); })) {
      job.notes.emplace_back("windows and transposed inputs lie in memory as the matrices that the array reads");
    }
    job.launch = CommandLaunch{};
    job.compiled = std::make_shared<const CompiledSteps>(std::move(compiled));
    return std::move(lowered_);
  }

 private:
  static ProductStep product_of(const Step& step) {
    constexpr std::uint64_t kMostInBatch = 1U << 20U;
    const auto* product = std::get_if<ProductStep>(&step.work);
    if (product == nullptr || product->a.shift || product->b.shift || product->out.shift) {
      refuse_on_array(step, "a bare array only multiplies matrices");
    }
    if (element_count(product->batch) > kMostInBatch) {
      refuse_on_array(step, fmt::format("a bare array takes at most {} products in a batch", kMostInBatch));
    }
    return *product;
  }

  Place place_of(const View& view) const {
    const Location& location = *locations_[view.buffer];
    Place place{lowered_.job.buffers[location.buffer].address + location.offset, plan_.buffers[view.buffer].type};
    place.address += as_unsigned(view.strides.offset * place.element());
    for (const std::int64_t step : view.strides.steps) {
      place.steps.push_back(step * place.element());
    }
    return place;
  }

  std::optional<Block> matrix(const ArrayOperand& operand, bool transposed = false) const {
    const Place place = place_of(operand.view);
    const std::size_t split = place.steps.size() - operand.cols.size();
    const Axes rows = axes_between(split - operand.rows.size(), split);
    const Axes cols = axes_between(split, place.steps.size());
    return transposed
               ? matrix_of(place.along(end_to_end(cols, rows)), end_to_end(operand.cols, operand.rows), cols.size())
               : matrix_of(place.along(end_to_end(rows, cols)), end_to_end(operand.rows, operand.cols), rows.size());
  }

  /// An input that only this view reads can be given any layout.
  void lay_out(const Step& step, ProductStep& product) {
    const auto unfold = [&](View& view, const Shape& rows, const Shape& cols) {
      Buffer& buffer = lowered_.job.buffers[locations_[view.buffer]->buffer];
      if (plan_.buffers[view.buffer].is_temporary() || mentions_[view.buffer] > 1) {
        refuse_on_array(step, "an operand must first be rearranged, which a bare array cannot do");
      }
      const Shape shape = end_to_end(product.batch, rows, cols);
      buffer.layout = unfolded(view.strides, shape, buffer.type);
      view.strides = Strides::dense(shape);
    };
    if (!matrix({product.a, product.m, product.k})) {
      unfold(product.a, product.m, product.k);
    }
    if (!matrix({product.b, product.k, product.n}) && !matrix({product.b, product.k, product.n}, true)) {
      unfold(product.b, product.k, product.n);
    }
    if (!matrix({product.out, product.m, product.n})) {
      if (plan_.buffers[product.out.buffer].elements !=
          element_count(end_to_end(product.batch, product.m, product.n))) {
        refuse_on_array(step, "its result is no matrix, and a bare array cannot rearrange it");
      }
      unfold(product.out, product.m, product.n);
    }
  }

  std::vector<CommandLaunch> rounds_of(const ProductStep& product) const {
    const bool transposed = !matrix({product.b, product.k, product.n});
    const Block a = *matrix({product.a, product.m, product.k});
    const Block b = *matrix({product.b, product.k, product.n}, transposed);
    const Block c = *matrix({product.out, product.m, product.n});
    const bool one_each = element_count(product.batch) >= array_.mxu_count;
    std::vector<CommandLaunch> rounds;
    for (const Box& entry : boxes_of(product.batch, Shape(product.batch.size(), 1))) {
      const hal::MxuCommand command{.m = c.rows,
                                    .n = c.cols,
                                    .k = a.cols,
                                    .a = {place_of(product.a).at(entry.start).address, a.stride},
                                    .b = {place_of(product.b).at(entry.start).address, b.stride},
                                    .c = {place_of(product.out).at(entry.start).address, c.stride},
                                    .type = product.type,
                                    .out_type = c.first.type,
                                    .transpose_b = static_cast<std::uint8_t>(transposed)};
      if (!one_each) {
        rounds.push_back(split_among_arrays(array_, command));
      } else if (rounds.empty() || rounds.back().size() == array_.mxu_count) {
        rounds.push_back({command});
      } else {
        rounds.back().push_back(command);
      }
    }
    return rounds;
  }

  const Plan& plan_;
  const BareArrayConfig& array_;
  std::vector<unsigned> mentions_;  ///< By buffer.
  std::vector<std::optional<Location>> locations_;
  Lowered lowered_;
};

}  // namespace
}  // namespace tpu

PlanOptions plan_options_for(const BareArrayConfig& /*array*/) { return {.epilogues = false, .vector_unit = false}; }

Lowered lower(const Plan& plan, const BareArrayConfig& array, const WorkloadRequest& /*request*/) {
  return tpu::ArrayLowering(plan, array).run();
}

}  // namespace systole::compiler
