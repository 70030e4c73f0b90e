#pragma once

#include <systole/hal/data_type.hpp>
#include <systole/hal/queue_registers.hpp>

namespace systole::hal {

/// A row-major block of a matrix.
struct Matrix {
  Address address = 0;
  uint64_t stride = 0;  ///< Bytes from one row to the next.

  /// The block that starts `row` rows down and `bytes` along.
  constexpr Matrix from(uint64_t row, uint64_t bytes) const { return {address + row * stride + bytes, stride}; }
};

/// c[m, n] = a[m, k] * b[k, n], plus the addend if `add` is set.
struct MxuCommand {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  Matrix a{};
  Matrix b{};
  Matrix c{};
  Matrix addend{};  ///< Of the sums' type. It may be c itself; with stride 0 it is one row, a bias.
  DataType type = DataType::kBf16;
  DataType out_type = DataType::kF32;
  uint8_t transpose_b = 0;  ///< b is stored as [n, k].
  uint8_t add = 0;
  uint32_t reserved = 0;
};

namespace mxu {

inline constexpr Register kRows{"rows", 0x040, Access::kRead, "Rows of PEs."};
inline constexpr Register kCols{"cols", 0x048, Access::kRead, "Columns of PEs."};
inline constexpr Register kDataflow{"dataflow", 0x050, Access::kRead, "0 `ws`, 1 `os`, 2 `is`."};

inline constexpr Register kFields[] = {
    queue::field("m", offsetof(MxuCommand, m), "Rows of a and c."),
    queue::field("n", offsetof(MxuCommand, n), "Columns of b and c."),
    queue::field("k", offsetof(MxuCommand, k), "Columns of a, rows of b."),
    queue::field("a", offsetof(MxuCommand, a), "Address, then row stride in bytes.", 2),
    queue::field("b", offsetof(MxuCommand, b), "Likewise.", 2),
    queue::field("c", offsetof(MxuCommand, c), "Likewise.", 2),
    queue::field("addend", offsetof(MxuCommand, addend), "Likewise; f32, or i32 for integer operands.", 2),
    queue::field("format", offsetof(MxuCommand, type),
                 "From byte 0: the type of a and b, the type of c, 1 to transpose b, 1 to add the addend."),
};

}  // namespace mxu
}  // namespace systole::hal
