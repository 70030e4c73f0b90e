#include <fmt/format.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/lowering/arrays.hpp>

namespace systole::compiler::stablehlo {

void require_one_element(const Array& x, const Array& y) {
  if (x.element != y.element) {
    throw InputError("its operands' types differ");
  }
}

Array array_of(const Builder& builder, Value value) { return {Element::of(builder.type(value)), value}; }

Number number_of(const Builder& builder, const Array& x) {
  return {x.element, Lanes(builder, x.low), x.high ? std::optional(Lanes(builder, *x.high)) : std::nullopt};
}

Array spread(Builder& builder, const Array& x, const Shape& shape) {
  return each_word(x,
                   [&](Value word) { return builder.shape(word).empty() ? builder.broadcast(word, shape, {}) : word; });
}

Value emitted(Builder& builder, const Lanes& lanes, const Shape& shape) {
  return emitted(builder, Number::of(lanes), shape).low;
}

Array emitted(Builder& builder, const Number& number, const Shape& shape) {
  const Array words{number.element, number.low.emit(builder),
                    number.high ? std::optional(number.high->emit(builder)) : std::nullopt};
  return spread(builder, words, shape);
}

Array converted(Builder& builder, const Array& x, Element to) {
  return emitted(builder, converted(number_of(builder, x), to), builder.shape(x.low));
}

Array counting(Builder& builder, Element element, const Shape& shape, std::size_t axis) {
  const Value indices = builder.iota(shape, axis);
  if (element.is_long()) {
    return {element, builder.convert(indices, DataType::kU32), builder.splat(DataType::kU32, 0, shape)};
  }
  return converted(builder, array_of(builder, indices), element);
}

Array reshaped(Builder& builder, const Array& x, const Shape& shape) {
  return each_word(x, [&](Value word) { return builder.reshape(word, shape); });
}

Array transposed(Builder& builder, const Array& x, const Axes& order) {
  return each_word(x, [&](Value word) { return builder.transpose(word, order); });
}

Array broadcast(Builder& builder, const Array& x, const Shape& shape, const Axes& axes) {
  return each_word(x, [&](Value word) { return builder.broadcast(word, shape, axes); });
}

Array with_axis_moved(Builder& builder, const Array& x, std::size_t from, std::size_t to) {
  const std::size_t rank = builder.shape(x.low).size();
  Axes order = axes_besides(rank, {checked_axis(from, rank)});
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(checked_axis(to, rank)), from);
  return transposed(builder, x, order);
}

Array sliced(Builder& builder, const Array& x, std::size_t axis, std::uint64_t start, std::uint64_t size,
             std::uint64_t step) {
  Shape sizes = builder.shape(x.low);
  Shape starts(sizes.size());
  Shape steps(sizes.size(), 1);
  starts[checked_axis(axis, sizes.size())] = start;
  sizes[axis] = size;
  steps[axis] = step;
  return each_word(x, [&](Value word) { return builder.slice(word, starts, sizes, steps); });
}

Array concatenated(Builder& builder, const Arrays& parts, std::size_t axis) {
  Values lows;
  Values highs;
  for (const Array& part : parts) {
    require_one_element(part, parts[0]);
    lows.push_back(part.low);
    highs.push_back(part.high.value_or(part.low));
  }
  return {parts[0].element, builder.concatenate(lows, axis),
          parts[0].high ? std::optional(builder.concatenate(highs, axis)) : std::nullopt};
}

Array padded(Builder& builder, const Array& x, const Array& scalar, std::span<const Builder::Padding> padding) {
  return each_word(x, scalar, [&](Value word, Value fill) { return builder.pad(word, fill, padding); });
}

Axes checked_axes(const Shape& axes, std::size_t rank) {
  for (const std::uint64_t axis : axes) {
    if (axis >= rank || std::ranges::count(axes, axis) > 1) {
      throw InputError(fmt::format("its axes must differ, and be less than {}", rank));
    }
  }
  return {axes.begin(), axes.end()};
}

std::size_t checked_axis(std::uint64_t axis, std::size_t rank) {
  if (axis >= rank) {
    throw InputError(fmt::format("there is no axis {} among {}", axis, rank));
  }
  return axis;
}

Axes inverse_of(const Axes& order) {
  Axes inverse(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    inverse[order[i]] = i;
  }
  return inverse;
}

Carried::Carried(Builder& builder, std::vector<Type> types) : builder_(builder), types_(std::move(types)) {
  std::vector<DataType> words;
  std::vector<Shape> shapes;
  for (const auto& [element, shape, text, flaw] : types_) {
    words.insert(words.end(), element.is_long() ? 2 : 1, element.is_long() ? DataType::kU32 : element.type);
    shapes.resize(words.size(), shape);
  }
  variables_ = builder.variables(std::move(words), std::move(shapes));
}

void Carried::assign(const Arrays& arrays) const {
  Values words;
  for (const Array& array : arrays) {
    words.push_back(array.low);
    if (array.high) {
      words.push_back(*array.high);
    }
  }
  builder_.assign(variables_, words);
}

Arrays Carried::read() const {
  const Values words = builder_.read(variables_);
  auto word = words.begin();
  Arrays arrays;
  for (const Type& type : types_) {
    arrays.push_back({type.element, *word++, type.element.is_long() ? std::optional(*word++) : std::nullopt});
  }
  return arrays;
}

}  // namespace systole::compiler::stablehlo
