#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <systole/numerics/convert.hpp>
#include <systole/ptx/matrix/tiles.hpp>

namespace systole::ptx::matrix {
namespace {

template <class T>
T element_of(const std::byte* tile, std::size_t index) {
  T value;
  std::memcpy(&value, tile + index * sizeof(T), sizeof value);
  return value;
}

/// Sets each element of D to sum(that of C, tile row, row in it, tile column, column in it).
template <class T, class Sum>
void for_each_sum(const Form& form, const TileLists& lists, const Sum& sum) {
  for (std::size_t i = 0; i < form.sum_registers(form.d); ++i) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const T start = lists.c == nullptr ? T{} : element_of<T>(lists.c[i], lane);
      const T total = sum(start, i / 2 % form.rows, lane / 4, i / 2 / form.rows, lane % 4 * 2 + i % 2);
      std::memcpy(lists.d[i] + lane * sizeof(T), &total, sizeof total);
    }
  }
}

void multiply_bits(const Form& form, const TileLists& lists) {
  for_each_sum<std::uint32_t>(
      form, lists, [&](std::uint32_t sum, std::size_t row, std::size_t m, std::size_t column, std::size_t n) {
        for (std::size_t k = 0; k < std::size_t{form.depth} * 2; ++k) {
          const auto a = element_of<std::uint64_t>(lists.a[k / 2 * form.rows + row], m * 2 + k % 2);
          const auto b = element_of<std::uint64_t>(lists.b[column * form.depth + k / 2], n * 2 + k % 2);
          sum += static_cast<std::uint32_t>(std::popcount(form.manner == Manner::kAnd ? a & b : a ^ b));
        }
        return sum;
      });
}

// Out of line, so that the compiler cannot move its arithmetic across a change of rounding.
[[gnu::noinline]] void multiply_doubles(const Form& form, const TileLists& lists) {
  constexpr std::uint64_t kNan = 0xfff8'0000'0000'0000;
  for_each_sum<double>(form, lists, [&](double sum, std::size_t row, std::size_t m, std::size_t column, std::size_t n) {
    for (std::size_t k = 0; k < std::size_t{form.depth} * 4; ++k) {
      sum = std::fma(element_of<double>(lists.a[k / 4 * form.rows + row], m * 4 + k % 4),
                     element_of<double>(lists.b[column * form.depth + k / 4], n * 4 + k % 4), sum);
    }
    return std::isnan(sum) ? std::bit_cast<double>(kNan) : sum;
  });
}

int host_rounding(Manner manner) {
  switch (manner) {
    case Manner::kTowardZero:
      return FE_TOWARDZERO;
    case Manner::kDown:
      return FE_DOWNWARD;
    case Manner::kUp:
      return FE_UPWARD;
    default:
      return FE_TONEAREST;
  }
}

}  // namespace

void multiply(const Form& form, const TileLists& lists) {
  if (form.a == Type::kB1) {
    multiply_bits(form, lists);
  } else if (form.a == Type::kF64) {
    const int before = std::fegetround();
    std::fesetround(host_rounding(form.manner));
    multiply_doubles(form, lists);
    std::fesetround(before);
  } else {
    multiply_as_floats(form, lists);
  }
}

Tile transposed(const std::byte* tile) {
  Tile result;
  for (std::size_t row = 0; row < kTileRows; ++row) {
    for (std::size_t column = 0; column < kTileRows; ++column) {
      std::memcpy(&result.bytes[column * kRowBytes + row * 2], tile + row * kRowBytes + column * 2, 2);
    }
  }
  return result;
}

void spread_sparse(Type type, std::size_t depth, const std::byte* const* packed, const std::uint32_t* metadata,
                   unsigned selector, Tile* dense) {
  // Two bits place a unit among four. A tf32 is two units, and a unit of 4-bit integers is a pair.
  const std::size_t unit = bits_of(type) >= 16 ? 2 : 1;
  std::memset(dense, 0, 4 * depth * sizeof(Tile));
  for (std::size_t tile = 0; tile < 2 * depth; ++tile) {
    const std::size_t row = tile % 2;
    const std::size_t step = tile / 2;
    const std::size_t holder = unit == 2 ? selector * depth + step : std::size_t{selector} * 2 + tile;
    for (std::size_t g = 0; g < kTileRows; ++g) {
      std::uint32_t places = metadata[4 * g + holder] >> (unit == 2 ? 16 * row : 0);
      for (std::size_t i = 0; i < kRowBytes / unit; ++i, places >>= 2U) {
        const std::size_t byte = (i / 2 * 4 + places % 4) * unit;
        Tile& to = dense[(2 * step + byte / kRowBytes) * 2 + row];
        std::memcpy(&to.bytes[g * kRowBytes + byte % kRowBytes], packed[tile] + g * kRowBytes + i * unit, unit);
      }
    }
  }
}

std::uint16_t to_half(float value) {
  std::uint16_t bits = 0x7fff;
  if (!std::isnan(value)) {
    store_element(DataType::kF16, value, reinterpret_cast<std::byte*>(&bits));
  }
  return bits;
}

float from_half(std::uint32_t bits) {
  const auto half = static_cast<std::uint16_t>(bits);
  return static_cast<float>(load_element(DataType::kF16, reinterpret_cast<const std::byte*>(&half)));
}

}  // namespace systole::ptx::matrix
