#pragma once

#include <systole/ptx/matrix/forms.hpp>
#include <vector>

namespace systole::ptx::matrix {

enum class Role : std::uint8_t { kA, kB, kSums };

/// How a wmma matrix lies in registers. PTX leaves that open; this is what ptxas does from sm_80 on.
struct Fragment {
  /// Its first element.
  struct Corner {
    unsigned row;
    unsigned column;
  };

  Type type;
  unsigned rows;
  unsigned columns;
  bool transposed;            ///< The 8 rows of a tile are columns of the matrix.
  unsigned run;               ///< How many neighbours a lane holds in a row of a tile.
  std::vector<Corner> tiles;  ///< In the order of their registers.
  unsigned registers;         ///< That PTX names. If the tiles fill fewer, they repeat.

  unsigned registers_per_tile() const { return run * bits_of(type) > 32 && run > 1 ? 2 : 1; }
};

/// Refuses a shape that the type does not have.
Fragment fragment_of(const Decoder& decoder, Role role, const Shape& shape, Type type);

}  // namespace systole::ptx::matrix
