#include <algorithm>
#include <cstring>
#include <systole/host/reorder.hpp>

namespace systole {
namespace {

constexpr std::size_t kTile = 64;

/// Calls `work` with a zero of the unsigned type of that size.
void with_word_of(std::size_t size, const auto& work) {
  switch (size) {
    case 1:
      return work(std::uint8_t{});
    case 2:
      return work(std::uint16_t{});
    case 4:
      return work(std::uint32_t{});
    default:
      return work(std::uint64_t{});
  }
}

/// A matrix that is stored by columns and wanted by rows. Strides are in elements.
struct Plane {
  std::size_t rows;
  std::size_t columns;
  std::size_t column_stride;
  std::size_t row_stride;
};

/// Goes through a small tile, as strides that are powers of two would fight over a few cache sets.
template <class Word>
void transpose(const Plane& plane, const std::byte* from, std::byte* to, Word* tile) {
  for (std::size_t top = 0; top < plane.rows; top += kTile) {
    const std::size_t height = std::min(kTile, plane.rows - top);
    for (std::size_t left = 0; left < plane.columns; left += kTile) {
      const std::size_t width = std::min(kTile, plane.columns - left);
      for (std::size_t column = 0; column < width; ++column) {
        const std::byte* line = from + ((left + column) * plane.column_stride + top) * sizeof(Word);
        std::memcpy(&tile[column * kTile], line, height * sizeof(Word));
      }
      for (std::size_t row = 0; row < height; ++row) {
        std::byte* line = to + ((top + row) * plane.row_stride + left) * sizeof(Word);
        for (std::size_t column = 0; column < width; ++column) {
          std::memcpy(line + column * sizeof(Word), &tile[column * kTile + row], sizeof(Word));
        }
      }
    }
  }
}

}  // namespace

void swap_byte_order(std::span<std::byte> bytes, std::size_t element_size) {
  with_word_of(element_size, [bytes]<class Word>(Word word) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof word) {
      std::memcpy(&word, &bytes[at], sizeof word);
      word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof word));
      std::memcpy(&bytes[at], &word, sizeof word);
    }
  });
}

void from_column_major(Tensor& tensor) {
  Shape shape = tensor.shape;
  std::erase(shape, 1);
  if (shape.size() < 2 || tensor.bytes.empty()) {
    return;
  }
  // The first and last axes make one plane for each index into the axes between.
  const Shape between(shape.begin() + 1, shape.end() - 1);
  const std::uint64_t planes = element_count(between);
  const Plane plane{shape.front(), shape.back(), planes * shape.front(), planes * shape.back()};
  Tensor result = Tensor::zeros(tensor.type, tensor.shape);
  with_word_of(size_of(tensor.type), [&]<class Word>(Word) {
    std::vector<Word> tile(kTile * kTile);
    for (std::uint64_t from = 0; from < planes; ++from) {
      std::uint64_t to = 0;
      std::uint64_t rest = from;
      for (const std::uint64_t size : between) {
        to = to * size + rest % size;
        rest /= size;
      }
      transpose(plane, &tensor.bytes[from * plane.rows * sizeof(Word)],
                &result.bytes[to * plane.columns * sizeof(Word)], tile.data());
    }
  });
  tensor = std::move(result);
}

}  // namespace systole
