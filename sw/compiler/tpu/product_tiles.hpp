#pragma once

#include <compare>
#include <systole/compiler/tpu/emitter.hpp>

namespace systole::compiler::tpu {

/// All that the choice of a product's tiles depends on.
struct ProductFacts {
  /// An operand or the result, as a matrix whose rows are contiguous.
  struct Side {
    std::uint64_t element = 0;  ///< Bytes, where it is stored.
    std::uint64_t stride = 0;
    bool along_k = false;  ///< Its rows run along k.
    bool off_chip = false;
    bool rearranged = false;  ///< It is copied within VMEM before or after the MXUs.

    auto operator<=>(const Side&) const = default;
  };

  std::uint64_t batch = 1;
  std::uint64_t m = 1;
  std::uint64_t n = 1;
  std::uint64_t k = 1;
  DataType type = DataType::kBf16;
  Side a{};
  Side b{};
  Side c{};
  unsigned cores = 1;

  auto operator<=>(const ProductFacts&) const = default;
};

/// k changes fastest, then n, m and the batch.
struct ProductTiles {
  std::uint64_t batch = 1;
  ProductShape size{};
  bool holds_a = false;  ///< A row of its tiles stays while n goes round.
  bool holds_b = false;  ///< All its tiles stay while m goes round.
};

/// Those that should be fastest. Throws NoRoom.
ProductTiles choose_tiles(const Emitter& emitter, const ProductFacts& facts);

}  // namespace systole::compiler::tpu
