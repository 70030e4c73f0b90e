#include <algorithm>
#include <cmath>
#include <systole/host/comparison.hpp>
#include <systole/host/matmul/matmul_check.hpp>
#include <systole/host/reference_product.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {
namespace {

/// The error allowed in one element, given its row of a and its column of b.
double slack_of(std::span<const double> row, std::span<const double> column, double relative, DataType type) {
  const double lost_bits = type == DataType::kF32 ? 0x1p-132 : 0;
  double slack = 0;
  for (std::size_t p = 0; p < row.size(); ++p) {
    slack += relative * std::abs(row[p] * column[p]) + lost_bits * (std::abs(row[p]) + std::abs(column[p])) +
             passes_of(type) * 0x1p-150;
  }
  return slack;
}

}  // namespace

double matmul_error_bound(const hal::MxuCommand& product, const ArrayConfig& array) {
  if (!hal::is_float(product.type)) {
    return 0;
  }
  // Each fold adds to the accumulator once, and each tile of k, which holds at least a fold, once more.
  const std::uint64_t fold = array.dataflow == Dataflow::kOutputStationary ? 8 : array.rows;
  const std::uint64_t longest = array.dataflow == Dataflow::kOutputStationary ? product.k : std::min(product.k, fold);
  const auto additions = static_cast<double>(longest + ceil_div(product.k, fold) * (passes_of(product.type) + 1));
  return product_error(product.type) + 1.02 * std::expm1(additions * 0x1p-24);
}

std::optional<std::string> check_matmul(const hal::MxuCommand& product, const ArrayConfig& array,
                                        const Tensors& tensors) {
  return check_matmul(product, matmul_error_bound(product, array), tensors);
}

std::optional<std::string> check_matmul(const hal::MxuCommand& product, double relative, const Tensors& tensors) {
  const std::vector<double> a = to_doubles(tensors.at("a"));
  std::vector<double> b = to_doubles(tensors.at("b"));
  std::vector<double> columns = transposed(b, tensors.at("b").shape[0]);
  if (product.transpose_b != 0) {
    std::swap(b, columns);
  }
  const std::vector<double> exact = reference_product(a, b, product.k);
  Mismatches wrong("c", tensors.at("c"));
  for (std::size_t i = 0; i < exact.size(); ++i) {
    // The sum's own magnitude gives a tighter bound at no cost, and nearly every element meets it.
    if (wrong.rounds_from(i, exact[i], relative * std::abs(exact[i]))) {
      continue;
    }
    const auto row = std::span(a).subspan(i / product.n * product.k, product.k);
    const auto column = std::span(columns).subspan(i % product.n * product.k, product.k);
    if (relative == 0 || !wrong.rounds_from(i, exact[i], slack_of(row, column, relative, product.type))) {
      wrong.add(i, exact[i]);
    }
  }
  return wrong.text();
}

}  // namespace systole
