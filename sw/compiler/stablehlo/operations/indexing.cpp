// Operations whose addresses are computed: dynamic slices, gather and scatter.
#include <algorithm>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/reductions.hpp>

namespace systole::compiler::stablehlo {
namespace {

Value index_values(Builder& builder, const Array& x) {
  require(!x.element.is_float(), "its indices", "they must be integers");
  return emitted(builder, as_index(number_of(builder, x)), builder.shape(x.low));
}

Values start_operands(const Call& call, std::size_t first) {
  Values starts;
  for (std::size_t i = first; i < call.operands.size(); ++i) {
    starts.push_back(index_values(call.builder, call.operands[i]));
  }
  return starts;
}

Arrays lower_dynamic_slice(const Call& call) {
  const Values starts = start_operands(call, 1);
  const Shape sizes = call.attributes.at("slice_sizes", "sizes").sizes();
  return {each_word(call.operands[0], [&](Value word) { return call.builder.dynamic_slice(word, starts, sizes); })};
}

Arrays lower_dynamic_update(const Call& call) {
  require(call.operands.size() >= 2, "its update", "it is missing");
  const Values starts = start_operands(call, 2);
  return {each_word(call.operands[0], call.operands[1],
                    [&](Value word, Value patch) { return call.builder.dynamic_update(word, patch, starts); })};
}

/// Where the windows of a gather or a scatter start.
class Starts {
 public:
  /// The keys name the attributes that list the axes which indices move along, and the indices' own batch axes.
  Starts(const Call& call, const Array& indices, std::string_view indexed_key, const Axes& batched,
         std::string_view batch_key)
      : builder_(call.builder), whole_(call.shape_of(0)), by_axis_(whole_.size()) {
    Shape shape = builder_.shape(indices.low);
    const std::size_t vector_axis =
        call.attributes.find("index_vector_dim") == nullptr ? 0 : call.attributes.at("index_vector_dim").size();
    shape.resize(std::max(shape.size(), checked_axis(vector_axis, shape.size() + 1) + 1), 1);
    const Array vectors = reshaped(builder_, indices, shape);
    const Axes others = axes_besides(shape.size(), {vector_axis});
    batch = picked(shape, others);
    const Axes indexed = call.attributes.sizes_or({}, indexed_key);
    const Axes partners = checked_axes(call.attributes.sizes_or({}, batch_key), shape.size());
    checked_axes(end_to_end(indexed, batched), whole_.size());
    require(indexed.size() == shape[vector_axis] && partners.size() == batched.size(), "its dimension numbers",
            "they do not fit the indices");
    for (std::size_t i = 0; i < indexed.size(); ++i) {
      by_axis_[indexed[i]] =
          index_values(builder_, reshaped(builder_, sliced(builder_, vectors, vector_axis, i, 1), batch));
    }
    for (std::size_t i = 0; i < batched.size(); ++i) {
      by_axis_[batched[i]] =
          builder_.iota(batch, static_cast<std::size_t>(std::ranges::find(others, partners[i]) - others.begin()));
    }
    for (std::size_t axis = 0; axis < whole_.size(); ++axis) {
      unit = by_axis_[axis] ? std::gcd(unit, Strides::dense(whole_).steps[axis]) : unit;
    }
    unit = unit == 0 ? 1 : unit;
    require(element_count(whole_) / static_cast<std::uint64_t>(unit) <= INT32_MAX, "its operand",
            "it has more than 2^31 places");
  }

  Shape batch;
  std::int64_t unit = 0;

  /// A list, in units. A window that does not fit is moved until it does, or else gets the shift -1.
  Value shifts(const Shape& window, bool clamps) const {
    const Strides dense = Strides::dense(whole_);
    Lanes sum(DataType::kI32, 0);
    Lanes fits(DataType::kBool, 1);
    for (std::size_t axis = 0; axis < whole_.size(); ++axis) {
      require(window[axis] <= whole_[axis], "its window", "it is larger than the operand");
      if (by_axis_[axis]) {
        const Lanes start(builder_, *by_axis_[axis]);
        const auto last = static_cast<double>(whole_[axis] - window[axis]);
        const std::int64_t units = dense.steps[axis] / unit;
        sum = sum + (clamps ? least(most(start, 0), last) : start) * static_cast<double>(units);
        fits = fits & (start >= 0) & (start <= last);
      }
    }
    return builder_.reshape(emitted(builder_, clamps ? sum : where(fits, sum, -1), batch), {element_count(batch)});
  }

  /// For a batch of one.
  Values scalars() const {
    Values starts;
    for (const std::optional<Value>& start : by_axis_) {
      starts.push_back(start ? builder_.reshape(*start, {}) : builder_.splat(DataType::kI32, 0));
    }
    return starts;
  }

 private:
  Builder& builder_;
  Shape whole_;
  std::vector<std::optional<Value>> by_axis_;
};

Arrays lower_gather(const Call& call) {
  Builder& builder = call.builder;
  const Attribute& attributes = call.attributes;
  const Shape whole = call.shape_of(0);
  const Shape window = attributes.at("slice_sizes").sizes();
  require(window.size() == whole.size(), "slice_sizes", "it needs a size for each axis");
  const Axes batched = attributes.sizes_or({}, "operand_batching_dims");
  const Starts starts(call, call.operands[1], "start_index_map", batched, "start_indices_batching_dims");
  const Shape shown =
      picked(window, axes_besides(whole.size(), attributes.sizes_or({}, "collapsed_slice_dims"), batched));
  const std::size_t rank = starts.batch.size() + shown.size();
  const Axes offsets = checked_axes(attributes.sizes_or({}, "offset_dims"), rank);
  require(offsets.size() == shown.size(), "offset_dims", "it must place each axis of a slice");
  const Array windows = each_word(call.operands[0], [&](Value word) {
    return element_count(starts.batch) == 1
               ? builder.dynamic_slice(word, starts.scalars(), window)
               : builder.gather(word, starts.shifts(window, true), starts.unit, window, Strides::dense(whole));
  });
  const Axes places = end_to_end(axes_besides(rank, offsets), offsets);
  return {transposed(builder, reshaped(builder, windows, end_to_end(starts.batch, shown)), inverse_of(places))};
}

/// Patches are [count, window...].
struct Scattering {
  Builder& builder;
  std::int64_t unit;
  Shape window;
  Strides strides;

  Array write(const Array& target, const Array& patches, Value shifts, std::optional<ScalarOp> op = {}) const {
    return each_word(target, patches,
                     [&](Value word, Value news) { return builder.scatter(word, news, shifts, unit, strides, op); });
  }

  /// For patches that do not overlap.
  Arrays combine(Arrays targets, const Arrays& patches, Value shifts, const Reducer& reducer) const {
    const Value inside = emitted(builder, most(Lanes(builder, shifts), 0), builder.shape(shifts));
    const Arrays old = each_array(targets, [&](const Array& target) {
      return each_word(target, [&](Value word) { return builder.gather(word, inside, unit, window, strides); });
    });
    const Arrays news = reducer.combine(old, patches);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      targets[i] = write(targets[i], news[i], shifts);
    }
    return targets;
  }
};

/// A loop that takes one patch at a time.
Arrays scattered_in_turn(const Call& call, const Scattering& scattering, const Arrays& targets, const Arrays& patches,
                         Value shifts) {
  Builder& builder = call.builder;
  const Carried state(builder, end_to_end(call.operation.results, {Type{Element::of(DataType::kI32)}}));
  state.assign(end_to_end(targets, {array_of(builder, builder.splat(DataType::kI32, 0))}));
  builder.begin_loop();
  Arrays now = state.read();
  const Value turn = now.back().low;
  now.pop_back();
  builder.break_unless(emitted(builder, Lanes(builder, turn) < static_cast<double>(builder.shape(shifts)[0]), {}));
  const Values starts = end_to_end({turn}, Values(scattering.window.size(), builder.splat(DataType::kI32, 0)));
  const Arrays patch = each_array(patches, [&](const Array& all) {
    return each_word(
        all, [&](Value word) { return builder.dynamic_slice(word, starts, end_to_end({1}, scattering.window)); });
  });
  call.lowering.enclosed(
      [&] { now = scattering.combine(now, patch, builder.dynamic_slice(shifts, {turn}, {1}), reducer_of(call, 0)); });
  state.assign(end_to_end(now, {array_of(builder, emitted(builder, Lanes(builder, turn) + 1, {}))}));
  builder.end();
  now = state.read();
  now.pop_back();
  return now;
}

/// As in XLA, a window that reaches outside the operand is dropped whole.
Arrays lower_scatter(const Call& call) {
  Builder& builder = call.builder;
  const Attribute& attributes = call.attributes;
  const std::size_t count = call.operands.size() / 2;
  const std::vector<Type>& types = call.region(0).types;
  require(count > 0 && call.operands.size() == 2 * count + 1 && types.size() == 2 * count, "its inputs",
          "each needs its updates, and two arguments of the region");
  Arrays targets = call.alike(0, count);
  Arrays patches = call.alike(count + 1, count);
  const Shape whole = call.shape_of(0);
  const Shape given = call.shape_of(count + 1);
  const Axes batched = attributes.sizes_or({}, "input_batching_dims");
  const Starts starts(call, call.operands[count], "scatter_dims_to_operand_dims", batched,
                      "scatter_indices_batching_dims");
  const Axes inner = checked_axes(attributes.sizes_or({}, "update_window_dims"), given.size());
  const Axes outer = axes_besides(given.size(), inner);
  const Axes shown = axes_besides(whole.size(), attributes.sizes_or({}, "inserted_window_dims"), batched);
  require(shown.size() == inner.size() && picked(given, outer) == starts.batch, "its updates",
          "they do not fit the indices");
  Scattering scattering{builder, starts.unit, Shape(whole.size(), 1), Strides::dense(whole)};
  for (std::size_t i = 0; i < shown.size(); ++i) {
    scattering.window[shown[i]] = given[inner[i]];
  }
  for (std::size_t i = 0; i < count; ++i) {
    targets[i] = converted(builder, targets[i], types[i].element);
    const Array ordered =
        transposed(builder, converted(builder, patches[i], types[i].element), end_to_end(outer, inner));
    patches[i] = reshaped(builder, ordered, end_to_end({element_count(starts.batch)}, scattering.window));
  }
  if (element_count(given) == 0 || element_count(whole) == 0) {
    return targets;
  }
  const Value shifts = starts.shifts(scattering.window, false);
  const Reducer reducer = reducer_of(call, 0);
  const std::string outline = count == 1 && !targets[0].high ? outline_of(call.region(0)) : "";
  const bool is_plain = targets[0].element.is_native() || targets[0].element.is_float();
  if (outline == "return 1" || (reducer.op && is_plain)) {
    return {scattering.write(targets[0], patches[0], shifts, reducer.op)};
  }
  if (outline == "subtract 0 1; return 2" && is_plain) {
    return {scattering.write(targets[0], {patches[0].element, builder.map(ScalarOp::kNeg, {patches[0].low})}, shifts,
                             ScalarOp::kAdd)};
  }
  return attributes.flag("unique_indices") || element_count(starts.batch) == 1
             ? scattering.combine(targets, patches, shifts, reducer)
             : scattered_in_turn(call, scattering, targets, patches, shifts);
}

}  // namespace

Rules indexing_rules() {
  return {{"stablehlo.dynamic_slice", Rule::kOneOrMore, lower_dynamic_slice},
          {"stablehlo.dynamic_update_slice", Rule::kOneOrMore, lower_dynamic_update},
          {"stablehlo.gather", 2, lower_gather},
          {"stablehlo.scatter", Rule::kOneOrMore, lower_scatter}};
}

}  // namespace systole::compiler::stablehlo
