#pragma once

#include <string>
#include <string_view>
#include <systole/host/tensor.hpp>

namespace systole {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// What the dictionary at the start of a .npy file says, as numpy.lib.format defines it.
struct NpyHeader {
  DataType type = DataType::kF32;  ///< What the elements count as.
  std::size_t element_size = 4;    ///< Differs from that type's for f64, i16 and u16.
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

/// The InputError does not name the file.
NpyHeader parse_npy_header(std::string_view dictionary);

/// All that comes before the data of a row-major array of a type that NumPy has.
std::string npy_preamble(DataType type, const Shape& shape);

}  // namespace systole
