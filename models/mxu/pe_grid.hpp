#pragma once

#include <cstddef>
#include <cstdint>
#include <systole/numerics/aligned_vector.hpp>

namespace systole {

/// In 32-bit lanes. Rows are padded to it, so that they are whole, aligned vectors.
inline constexpr std::ptrdiff_t kWidestVector = 16;

/// One 32-bit register of every PE. Row -1 and column -1 are the inputs at the top and left edges.
template <class T>
class RegisterPlane {
 public:
  RegisterPlane() = default;
  RegisterPlane(std::ptrdiff_t rows, std::ptrdiff_t cols)
      : stride_((cols + kWidestVector - 1) / kWidestVector * kWidestVector + kWidestVector),
        cells_(static_cast<std::size_t>((rows + 1) * stride_)) {}

  T& operator()(std::ptrdiff_t row, std::ptrdiff_t col) { return cells_[index(row, col)]; }
  T operator()(std::ptrdiff_t row, std::ptrdiff_t col) const { return cells_[index(row, col)]; }
  std::ptrdiff_t stride() const { return stride_; }

 private:
  std::size_t index(std::ptrdiff_t row, std::ptrdiff_t col) const {
    return static_cast<std::size_t>((row + 1) * stride_ + kWidestVector + col);
  }

  std::ptrdiff_t stride_ = 0;
  AlignedVector<T> cells_;
};

/// Operands are held as f32, which is exact for bf16 and i8. Sums are the bits of an f32 or an i32.
using OperandPlane = RegisterPlane<float>;
using SumPlane = RegisterPlane<std::uint32_t>;

/// What the PEs add in. While folds of both kinds are inside, each follows the mode of its own diagonal.
enum class Arithmetic : std::uint8_t { kFloat, kInteger, kMixed };

/// One lane of the datapath for one clock: every PE takes its left neighbour's activation, multiplies and adds.
struct LaneClock {
  std::ptrdiff_t rows;
  std::ptrdiff_t cols;
  /// In os, weights move down and sums stay; otherwise sums move down and weights stay.
  bool sums_stay;
  Arithmetic arithmetic;
  const std::uint32_t* integer_diagonals;  ///< By row + column, not 0 for i32. Readable for a vector past the end.
  OperandPlane& weights;
  OperandPlane& activations;
  SumPlane& sums;
};

void clock_lane(const LaneClock& lane);

}  // namespace systole
