#pragma once

#include <optional>
#include <string>
#include <systole/host/tensor.hpp>

namespace systole {

/// Counts the wrong elements of a tensor, and words the first.
class Mismatches {
 public:
  Mismatches(std::string name, const Tensor& got) : name_(std::move(name)), got_(got) {}

  double got(std::size_t index) const;

  /// Whether the element is what some value within `slack` of `exact` rounds to, in the tensor's type.
  bool rounds_from(std::size_t index, double exact, double slack) const;

  void add(std::size_t index, double expected);

  /// Like "c: 3 of 64 elements are wrong; c[0, 5] is 1.5, expected 2". Nothing if none is.
  std::optional<std::string> text() const;

 private:
  std::string name_;
  const Tensor& got_;
  std::size_t count_ = 0;
  std::size_t first_ = 0;
  double expected_ = 0;
};

/// The type in which to read a file that a tensor of `type` is compared with, so that the file is not rounded to it.
DataType comparison_type(DataType type);

/// A few units in the last place of the type, or of its sums.
double default_tolerance(DataType type);

/// Floats may be off by `tolerance` times the largest finite expected magnitude. Integers, infinities and NaNs must
/// match. The shapes are equal, and `expected` has the comparison type.
std::optional<std::string> compare(const std::string& name, const Tensor& got, const Tensor& expected,
                                   double tolerance);

}  // namespace systole
