#pragma once

#include <memory>
#include <optional>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/stablehlo/numbers/number.hpp>
#include <vector>

// A module's tensors, of any element type, as values of a graph.
namespace systole::compiler::stablehlo {

struct Partition;

/// Its words are as a Number's.
struct Array {
  Element element{};
  Value low{};
  std::optional<Value> high{};
  std::shared_ptr<const Partition> partition{};  ///< If each chip has only its own block.

  bool operator==(const Array&) const = default;
};

using Arrays = std::vector<Array>;

/// For what moves elements, and does not look at them.
template <class Move>
Array each_word(const Array& x, Move move) {
  return {x.element, move(x.low), x.high ? std::optional<Value>(move(*x.high)) : std::nullopt};
}

void require_one_element(const Array& x, const Array& y);

template <class Move>
Array each_word(const Array& x, const Array& y, Move move) {
  require_one_element(x, y);
  return {x.element, move(x.low, y.low), x.high ? std::optional<Value>(move(*x.high, *y.high)) : std::nullopt};
}

template <class Change>
Arrays each_array(Arrays arrays, Change change) {
  for (Array& array : arrays) {
    array = change(array);
  }
  return arrays;
}

Array array_of(const Builder& builder, Value value);
Number number_of(const Builder& builder, const Array& x);

/// Scalars are spread over the shape.
Value emitted(Builder& builder, const Lanes& lanes, const Shape& shape);
Array emitted(Builder& builder, const Number& number, const Shape& shape);
Array spread(Builder& builder, const Array& x, const Shape& shape);

Array converted(Builder& builder, const Array& x, Element to);
Array counting(Builder& builder, Element element, const Shape& shape, std::size_t axis);
Array reshaped(Builder& builder, const Array& x, const Shape& shape);
Array transposed(Builder& builder, const Array& x, const Axes& order);
Array broadcast(Builder& builder, const Array& x, const Shape& shape, const Axes& axes);
Array with_axis_moved(Builder& builder, const Array& x, std::size_t from, std::size_t to);
Array sliced(Builder& builder, const Array& x, std::size_t axis, std::uint64_t start, std::uint64_t size,
             std::uint64_t step = 1);
Array concatenated(Builder& builder, const Arrays& parts, std::size_t axis);
Array padded(Builder& builder, const Array& x, const Array& scalar, std::span<const Builder::Padding> padding);

/// Throws InputError unless they differ and are less than the rank.
Axes checked_axes(const Shape& axes, std::size_t rank);
std::size_t checked_axis(std::uint64_t axis, std::size_t rank);

/// The order that undoes a transposition.
Axes inverse_of(const Axes& order);

/// Carries arrays round a loop, or out of a branch.
class Carried {
 public:
  Carried(Builder& builder, std::vector<Type> types);

  void assign(const Arrays& arrays) const;
  Arrays read() const;

 private:
  Builder& builder_;
  std::vector<Type> types_;
  Builder::Variables variables_;
};

}  // namespace systole::compiler::stablehlo
