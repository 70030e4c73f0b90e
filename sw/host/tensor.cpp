#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <systole/common/errors.hpp>
#include <systole/host/tensor.hpp>

namespace systole {
namespace {

std::uint64_t product(const Shape& shape, std::uint64_t factor) {
  if (std::ranges::count(shape, 0) > 0) {
    return 0;
  }
  for (const std::uint64_t size : shape) {
    if (Uint128{factor} * size >> 63U != 0) {
      throw InputError{fmt::format("shape {} is too large; a tensor must have under 2^63 bytes", to_text(shape))};
    }
    factor *= size;
  }
  return factor;
}

}  // namespace

std::uint64_t element_count(const Shape& shape) { return product(shape, 1); }

Bytes dense_size(DataType type, const Shape& shape) { return Bytes{product(shape, size_of(type))}; }

std::string to_text(const Shape& shape) {
  std::string text = "[";
  for (const std::uint64_t size : shape) {
    text += text.size() > 1 ? ", " : "";
    text += std::to_string(size);
  }
  return text + ']';
}

std::vector<std::byte> room_for_bytes(Bytes size) {
  std::vector<std::byte> bytes;
  bytes.reserve(size.count());
#ifdef MADV_HUGEPAGE
  // Most of the time that filling a large tensor takes goes on page faults, unless the pages are huge.
  constexpr std::size_t kHugePage = (2_MiB).count();
  void* start = bytes.data();
  std::size_t length = size.count();
  if (std::align(kHugePage, kHugePage, start, length) != nullptr) {
    ::madvise(start, length / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
  return bytes;
}

Tensor Tensor::zeros(DataType type, const Shape& shape) {
  const Bytes size = dense_size(type, shape);
  Tensor tensor{type, shape, room_for_bytes(size)};
  tensor.bytes.resize(size.count());
  return tensor;
}

}  // namespace systole
