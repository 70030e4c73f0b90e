#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <systole/host/comparison.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

const std::byte* element(const Tensor& tensor, std::size_t index) {
  return &tensor.bytes[index * hal::size_of(tensor.type)];
}

double rounded(DataType type, double value) {
  std::array<std::byte, 8> bytes{};
  store_element(type, value, bytes.data());
  return load_element(type, bytes.data());
}

bool identical(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace

double Mismatches::got(std::size_t index) const { return load_element(got_.type, element(got_, index)); }

bool Mismatches::rounds_from(std::size_t index, double exact, double slack) const {
  const double value = got(index);
  if (!std::isfinite(exact)) {
    return identical(value, rounded(got_.type, exact));
  }
  // f8e4m3 overflows to NaN, so at either end a NaN stands for an infinity.
  const double least = rounded(got_.type, exact - slack);
  const double most = rounded(got_.type, exact + slack);
  if (std::isnan(value)) {
    return std::isnan(least) || std::isnan(most);
  }
  return (std::isnan(least) ? exact - slack : least) <= value && value <= (std::isnan(most) ? exact + slack : most);
}

void Mismatches::add(std::size_t index, double expected) {
  if (count_++ == 0 || index < first_) {
    first_ = index;
    expected_ = expected;
  }
}

std::optional<std::string> Mismatches::text() const {
  if (count_ == 0) {
    return std::nullopt;
  }
  Shape position(got_.shape.size());
  for (std::size_t axis = position.size(), rest = first_; axis-- > 0; rest /= got_.shape[axis]) {
    position[axis] = rest % got_.shape[axis];
  }
  return fmt::format("{0}: {1} of {2} elements are wrong; {0}{3} is {4:.10g}, expected {5:.10g}", name_, count_,
                     element_count(got_.shape), to_text(position), got(first_), expected_);
}

DataType comparison_type(DataType type) {
  if (hal::is_float(type)) {
    return DataType::kF32;
  }
  return type == DataType::kU64 ? type : DataType::kI64;
}

double default_tolerance(DataType type) {
  switch (type) {
    case DataType::kF8E5M2:
      return 0x1p-2;
    case DataType::kF8E4M3:
      return 0x1p-3;
    case DataType::kBf16:
      return 0x1p-6;
    case DataType::kF16:
      return 0x1p-9;
    default:
      return 1e-5;
  }
}

std::optional<std::string> compare(const std::string& name, const Tensor& got, const Tensor& expected,
                                   double tolerance) {
  const std::size_t count = element_count(got.shape);
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double value = load_element(expected.type, element(expected, i));
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  const double slack = hal::is_float(got.type) ? tolerance * largest : 0;
  Mismatches wrong(name, got);
  for (std::size_t i = 0; i < count; ++i) {
    const double want = load_element(expected.type, element(expected, i));
    // A double cannot tell all 64-bit integers apart.
    const bool right = hal::size_of(got.type) == 8
                           ? std::memcmp(element(got, i), element(expected, i), 8) == 0
                           : identical(wrong.got(i), want) || std::abs(wrong.got(i) - want) <= slack;
    if (!right) {
      wrong.add(i, want);
    }
  }
  return wrong.text();
}

}  // namespace systole
