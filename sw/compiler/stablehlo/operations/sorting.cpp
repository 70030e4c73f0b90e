// Sorts and top-k. No address depends on a value, so their time does not either.
#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>

namespace systole::compiler::stablehlo {
namespace {

/// Takes each array's element at one place, and then at another.
using Comparator = std::function<Arrays(const Arrays&)>;

/// Whether comparing all pairs of [rows, length] costs less than the steps of a network.
bool suits_counting(const Shape& shape) {
  constexpr std::uint64_t kShortRow = 32;
  constexpr std::uint64_t kFewPairs = 1U << 18U;
  return shape[1] <= kShortRow || element_count(shape) <= kFewPairs / shape[1];
}

/// Places settle ties, so that the sort is stable.
Lanes precedes(Builder& builder, const Comparator& comparator, const Arrays& a, const Arrays& b,
               const Lanes& a_is_earlier) {
  const auto holds = [&](const Arrays& first, const Arrays& second) {
    Arrays pairs;
    for (std::size_t i = 0; i < first.size(); ++i) {
      pairs.insert(pairs.end(), {first[i], second[i]});
    }
    const Arrays answer = comparator(pairs);
    require(answer.size() == 1 && answer[0].element.type == DataType::kBool, "its comparator", "it must give one i1");
    return Lanes(builder, answer[0].low);
  };
  const Lanes forwards = holds(a, b);
  return where(forwards ^ holds(b, a), forwards, a_is_earlier);
}

/// An element's rank is the number that precede it, and each place of the result sums the one element of its rank.
Arrays sorted_by_counting(Builder& builder, const Arrays& rows, std::uint64_t kept, const Comparator& comparator) {
  const Shape shape = builder.shape(rows[0].low);
  const Shape pairs{shape[0], shape[1], shape[1]};
  const auto along = [&](std::size_t axis) {
    return each_array(rows, [&](const Array& x) { return broadcast(builder, x, pairs, {0, axis}); });
  };
  const Arrays own = along(1);
  const Arrays others = along(2);
  const Lanes place(builder, builder.iota(pairs, 1));
  const Lanes before = precedes(builder, comparator, others, own, Lanes(builder, builder.iota(pairs, 2)) < place);
  const Value ranks = builder.reduce(emitted(builder, before.to(DataType::kI32), pairs), ScalarOp::kAdd, {2});
  const Shape space{shape[0], kept, shape[1]};
  const Lanes wanted(builder, builder.iota(space, 1));
  const Lanes belongs = equal(Lanes(builder, builder.broadcast(ranks, space, {0, 2})), wanted);
  return each_array(rows, [&](const Array& x) {
    return each_word(x, [&](Value word) {
      const DataType type = builder.type(word);
      const DataType wide = hal::is_float(type) ? DataType::kF32 : DataType::kI32;
      const Lanes bits = Lanes(builder, builder.broadcast(word, space, {0, 2})).to(wide).bits_as(DataType::kI32);
      const Value found = builder.reduce(emitted(builder, where(belongs, bits, 0), space), ScalarOp::kAdd, {2});
      return builder.convert(builder.bitcast(found, wide), type);
    });
  });
}

/// Batcher's bitonic network. Rows are padded to a power of two, and each element carries its first place along.
Arrays sorted_by_network(Builder& builder, Arrays rows, std::uint64_t kept, const Comparator& comparator) {
  const Shape shape = builder.shape(rows[0].low);
  const Shape full{shape[0], std::bit_ceil(shape[1])};
  const std::vector<Builder::Padding> padding{{}, {0, static_cast<std::int64_t>(full[1] - shape[1])}};
  rows = each_array(rows, [&](const Array& x) {
    return padded(builder, x, emitted(builder, Number::constant(x.element, 0), {}), padding);
  });
  const Value counter = builder.iota(full, 1);
  rows.push_back(array_of(builder, counter));
  for (std::uint64_t run = 2; run <= full[1]; run *= 2) {
    for (std::uint64_t distance = run / 2; distance > 0; distance /= 2) {
      const Shape space{full[0], full[1] / (2 * distance), 2, distance};
      const Arrays own = each_array(rows, [&](const Array& x) { return reshaped(builder, x, space); });
      const Arrays other = each_array(
          own, [&](const Array& x) { return each_word(x, [&](Value word) { return builder.reverse(word, {2}); }); });
      const Lanes own_place(builder, own.back().low);
      const Lanes other_place(builder, other.back().low);
      const Lanes earlier = own_place < other_place;
      const Lanes ordered =
          precedes(builder, comparator, {own.begin(), own.end() - 1}, {other.begin(), other.end() - 1}, earlier);
      const Lanes first = where(most(own_place, other_place) < static_cast<double>(shape[1]), ordered, earlier);
      const Lanes here(builder, builder.reshape(counter, space));
      const Lanes stays =
          first ^ unequal(here & static_cast<double>(distance), 0) ^ unequal(here & static_cast<double>(run), 0);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        rows[i] = emitted(builder, choose(stays, number_of(builder, own[i]), number_of(builder, other[i])), space);
      }
    }
  }
  rows.pop_back();
  return each_array(rows, [&](const Array& x) { return sliced(builder, reshaped(builder, x, full), 1, 0, kept); });
}

/// Applies a method for [rows, length] along any axis, which shrinks to `kept`.
Arrays along_axis(Builder& builder, const Arrays& arrays, std::size_t axis, std::uint64_t kept,
                  const std::function<Arrays(const Arrays&)>& method) {
  const Shape shape = builder.shape(arrays[0].low);
  const Shape others = picked(shape, axes_besides(shape.size(), {axis}));
  require(kept <= shape[axis], "k", "it is larger than the axis");
  if (element_count(others) * kept == 0) {
    return each_array(arrays, [&](const Array& x) { return sliced(builder, x, axis, 0, kept); });
  }
  const Arrays rows = each_array(arrays, [&](const Array& x) {
    return reshaped(builder, with_axis_moved(builder, x, axis, others.size()), {element_count(others), shape[axis]});
  });
  return each_array(method(rows), [&](const Array& x) {
    return with_axis_moved(builder, reshaped(builder, x, end_to_end(others, {kept})), others.size(), axis);
  });
}

Arrays sorted_rows(Builder& builder, const Arrays& rows, std::uint64_t kept, const Comparator& comparator) {
  return suits_counting(builder.shape(rows[0].low)) ? sorted_by_counting(builder, rows, kept, comparator)
                                                    : sorted_by_network(builder, rows, kept, comparator);
}

std::size_t sorted_axis(const Call& call, std::string_view key) {
  const Attribute* given = call.attributes.find(key);
  const Integers axis = given != nullptr ? given->integers() : Integers{-1};
  const std::size_t rank = call.shape_of(0).size();
  require(axis.size() == 1, key, "it must be one number");
  return checked_axis(static_cast<std::uint64_t>(axis[0]) + (axis[0] < 0 ? rank : 0), rank);
}

Arrays lower_sort(const Call& call) {
  const std::size_t axis = sorted_axis(call, "dimension");
  const std::uint64_t length = call.shape_of(0)[axis];
  return along_axis(call.builder, call.alike(0, call.operands.size()), axis, length, [&](const Arrays& rows) {
    return sorted_rows(call.builder, rows, length,
                       [&](const Arrays& pairs) { return call.lowering.apply(call.region(0), pairs); });
  });
}

/// An exact answer meets any target of recall.
Arrays lower_approximate_top_k(const Call& call) {
  const std::size_t axis = sorted_axis(call, "reduction_dim");
  const std::uint64_t kept = call.shape[checked_axis(axis, call.shape.size())];
  const std::vector<Attribute>& called = call.attributes.at("called_computations").items;
  require(called.size() == 1 && call.operands.size() % 2 == 0, "ApproxTopK",
          "it needs a comparator and initial values");
  const Function& comparator = call.lowering.module.function(called[0].text);
  call.lowering.notes.insert("an approximate top-k is found exactly");
  return along_axis(call.builder, call.alike(0, call.operands.size() / 2), axis, kept, [&](const Arrays& rows) {
    return sorted_rows(call.builder, rows, kept,
                       [&](const Arrays& pairs) { return call.lowering.apply(comparator, pairs); });
  });
}

/// Each pass finds the greatest i32 key after the one before, and its place.
Arrays greatest_in_passes(Builder& builder, Value keys, std::uint64_t count) {
  const Shape shape = builder.shape(keys);
  const Lanes key(builder, keys);
  const Lanes place(builder, builder.iota(shape, 1));
  const auto over_row = [&](const Lanes& x, ScalarOp op, Values& found) {
    const Value result = builder.reduce(emitted(builder, x, shape), op, {1});
    found.push_back(builder.reshape(result, {shape[0], 1}));
    return Lanes(builder, builder.broadcast(result, shape, {0}));
  };
  Values greatest;
  Values places;
  Lanes left(DataType::kBool, 1);
  for (std::uint64_t pass = 0; pass < count; ++pass) {
    const Lanes best = over_row(where(left, key, INT32_MIN), ScalarOp::kMax, greatest);
    const Lanes first = over_row(where(left & equal(key, best), place, INT32_MAX), ScalarOp::kMin, places);
    left = (key < best) | (equal(key, best) & (place > first));
  }
  return {array_of(builder, builder.concatenate(greatest, 1)), array_of(builder, builder.concatenate(places, 1))};
}

Arrays lower_top_k(const Call& call) {
  constexpr std::uint64_t kMostPasses = 64;
  Builder& builder = call.builder;
  const Array& x = call.operands[0];
  const Shape shape = call.shape_of(0);
  const std::size_t axis = checked_axis(shape.size() - 1, shape.size());
  const std::uint64_t count = call.attributes.at("k").size();
  const Array keys = x.element.is_float()
                         ? array_of(builder, emitted(builder, order_key(Lanes(builder, builder.rounded(x.low))), shape))
                         : x;
  const Comparator descending = [&](const Arrays& pairs) {
    const Lanes greater = compare(ScalarOp::kLt, number_of(builder, pairs[1]), number_of(builder, pairs[0]));
    return Arrays{array_of(builder, emitted(builder, greater, builder.shape(pairs[0].low)))};
  };
  const Element index = Element::of(DataType::kI32);
  Arrays top = along_axis(builder, {keys, counting(builder, index, shape, axis)}, axis, count, [&](const Arrays& rows) {
    const bool in_passes =
        keys.element == index && count <= kMostPasses && (count == 1 || !suits_counting(builder.shape(rows[0].low)));
    return in_passes ? greatest_in_passes(builder, rows[0].low, count) : sorted_rows(builder, rows, count, descending);
  });
  if (x.element.is_float()) {
    top[0] = emitted(builder, converted(Number::of(from_order_key(Lanes(builder, top[0].low))), x.element), call.shape);
  }
  return top;
}

}  // namespace

Rules sorting_rules() {
  return {{"stablehlo.sort", Rule::kOneOrMore, lower_sort},
          {"chlo.top_k", 1, lower_top_k},
          {"@mhlo.topk", 1, lower_top_k},
          {"@ApproxTopK", Rule::kOneOrMore, lower_approximate_top_k}};
}

}  // namespace systole::compiler::stablehlo
