#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <systole/hal/kernels/vector_arguments.hpp>
#include <systole/host/comparison.hpp>
#include <systole/host/vector/vector_check.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

/// The relative error of one rounding in f32, and the least f32.
constexpr double kRounding = 0x1p-24;
constexpr double kLeast = 0x1p-149;

double element(const Tensor& tensor, std::size_t index) {
  return load_element(tensor.type, &tensor.bytes[index * hal::size_of(tensor.type)]);
}

void read_row(const Tensor& tensor, std::size_t start, std::vector<double>& row) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = element(tensor, start + i);
  }
}

void expect_near(Mismatches& wrong, std::size_t index, double exact, double slack) {
  if (!wrong.rounds_from(index, exact, slack)) {
    wrong.add(index, exact);
  }
}

}  // namespace

std::optional<std::string> check_softmax(const Tensors& tensors, const RowRoundings& roundings) {
  // Each exp may be off by an ulp, which is two roundings; then come the reciprocal and the product.
  constexpr double kOtherRoundings = 7;
  // Further below the maximum than this, every weight is 0 in f32.
  constexpr double kFarthest = 128;
  const Tensor& x = tensors.at("x");
  std::vector<double> row(x.shape[1]);
  std::vector<double> weights(row.size());
  // Rounding x - max costs exp as many roundings as the difference is large. In the sum that averages ln(cols) at most.
  const auto exponent = static_cast<double>(roundings.exponent);
  const double shared =
      static_cast<double>(roundings.sum) + exponent * std::log(static_cast<double>(row.size())) + kOtherRoundings;
  Mismatches wrong("y", tensors.at("y"));
  for (std::size_t start = 0; start < x.shape[0] * row.size(); start += row.size()) {
    read_row(x, start, row);
    double top = -std::numeric_limits<double>::infinity();
    for (const double value : row) {
      top = std::max(top, value);
    }
    double total = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      weights[i] = std::exp(row[i] - top);
      total += weights[i];
    }
    for (std::size_t i = 0; i < row.size(); ++i) {
      const double exact = weights[i] / total;
      const double relative = std::expm1((shared + exponent * std::min(top - row[i], kFarthest)) * kRounding);
      expect_near(wrong, start + i, exact, std::isinf(row[i]) ? 0 : relative * exact + 2 * kLeast);
    }
  }
  return wrong.text();
}

std::optional<std::string> check_rmsnorm(const Tensors& tensors, const RowRoundings& roundings) {
  // The root halves the sum's error, and five more roundings under it. It and two products follow.
  constexpr double kOtherRoundings = 7;
  const double relative = std::expm1((static_cast<double>(roundings.sum) / 2 + kOtherRoundings) * kRounding);
  const Tensor& x = tensors.at("x");
  std::vector<double> row(x.shape[1]);
  std::vector<double> gain(row.size());
  read_row(tensors.at("w"), 0, gain);
  Mismatches wrong("y", tensors.at("y"));
  for (std::size_t start = 0; start < x.shape[0] * row.size(); start += row.size()) {
    read_row(x, start, row);
    double squares = 0;
    for (const double value : row) {
      squares += value * value;
    }
    const double root = std::sqrt(squares / static_cast<double>(row.size()) + hal::kRmsNormEpsilon);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const double exact = row[i] / root * gain[i];
      const double underflow = exact == 0 ? 0 : kLeast * (1 + std::abs(gain[i]));
      expect_near(wrong, start + i, exact, relative * std::abs(exact) + underflow);
    }
  }
  return wrong.text();
}

std::optional<std::string> check_add(const Tensors& tensors) {
  const Tensor& x = tensors.at("x");
  const Tensor& w = tensors.at("w");
  const double span = std::ldexp(1.0, static_cast<int>(8 * hal::size_of(x.type)));
  const double least = x.type == DataType::kI8 || x.type == DataType::kI32 ? -span / 2 : 0;
  const std::size_t count = element_count(x.shape);
  Mismatches wrong("y", tensors.at("y"));
  for (std::size_t i = 0; i < count; ++i) {
    const double sum = element(x, i) + element(w, i);
    // Rounding a sum twice is harmless when the first rounding keeps over twice the bits, so there is no slack.
    expect_near(wrong, i, hal::is_float(x.type) ? sum : sum - span * std::floor((sum - least) / span), 0);
  }
  return wrong.text();
}

std::optional<std::string> check_copy(const Tensors& tensors) {
  const Tensor& x = tensors.at("x");
  const Tensor& y = tensors.at("y");
  if (std::memcmp(x.bytes.data(), y.bytes.data(), x.bytes.size()) == 0) {
    return std::nullopt;
  }
  const std::size_t size = hal::size_of(x.type);
  Mismatches wrong("y", y);
  for (std::size_t i = 0; i * size < x.bytes.size(); ++i) {
    if (std::memcmp(&x.bytes[i * size], &y.bytes[i * size], size) != 0) {
      wrong.add(i, element(x, i));
    }
  }
  return wrong.text();
}

}  // namespace systole
