#include <algorithm>
#include <systole/host/reference_product.hpp>
#include <systole/numerics/convert.hpp>

#if defined(__x86_64__) && defined(__linux__)
#define SYSTOLE_CLONE_FOR_SIMD [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define SYSTOLE_CLONE_FOR_SIMD
#endif

namespace systole {
namespace {

constexpr std::size_t kPanelRows = 64;
constexpr std::size_t kPanelCols = 512;

/// c[0, cols) += a[0, rows) * b[0, rows)[0, cols).
SYSTOLE_CLONE_FOR_SIMD void add_panel(const double* __restrict a, const double* __restrict b, double* __restrict c,
                                      std::size_t rows, std::size_t cols) {
  std::size_t p = 0;
  for (; p + 4 <= rows; p += 4, b += 4 * cols) {
    for (std::size_t j = 0; j < cols; ++j) {
      c[j] += a[p] * b[j] + a[p + 1] * b[cols + j] + a[p + 2] * b[2 * cols + j] + a[p + 3] * b[3 * cols + j];
    }
  }
  for (; p < rows; ++p, b += cols) {
    for (std::size_t j = 0; j < cols; ++j) {
      c[j] += a[p] * b[j];
    }
  }
}

}  // namespace

std::vector<double> to_doubles(const Tensor& tensor) {
  std::vector<double> values(element_count(tensor.shape));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = load_element(tensor.type, &tensor.bytes[i * hal::size_of(tensor.type)]);
  }
  return values;
}

std::vector<double> reference_product(std::span<const double> a, std::span<const double> b, std::size_t k) {
  const std::size_t m = a.size() / k;
  const std::size_t n = b.size() / k;
  std::vector<double> c(m * n);
  std::vector<double> panel(std::min(k, kPanelRows) * std::min(n, kPanelCols));
  for (std::size_t j = 0; j < n; j += kPanelCols) {
    const std::size_t cols = std::min(kPanelCols, n - j);
    for (std::size_t p = 0; p < k; p += kPanelRows) {
      const std::size_t rows = std::min(kPanelRows, k - p);
      for (std::size_t row = 0; row < rows; ++row) {
        std::copy_n(&b[(p + row) * n + j], cols, &panel[row * cols]);
      }
      for (std::size_t i = 0; i < m; ++i) {
        add_panel(&a[i * k + p], panel.data(), &c[i * n + j], rows, cols);
      }
    }
  }
  return c;
}

std::vector<double> transposed(std::span<const double> matrix, std::size_t rows) {
  const std::size_t cols = matrix.size() / rows;
  std::vector<double> result(matrix.size());
  constexpr std::size_t kBand = 16;
  for (std::size_t band = 0; band < rows; band += kBand) {
    for (std::size_t col = 0; col < cols; ++col) {
      for (std::size_t row = band; row < std::min(rows, band + kBand); ++row) {
        result[col * rows + row] = matrix[row * cols + col];
      }
    }
  }
  return result;
}

}  // namespace systole
