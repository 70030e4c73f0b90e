#include <fmt/core.h>

#include <cstring>
#include <stdexcept>
#include <systole/host/spread.hpp>

namespace systole {
namespace {

/// Calls visit(offset in the whole, offset in the part, bytes) for each run of a rank's block.
template <class Visit>
void for_each_block_run(const Buffer& buffer, unsigned rank, const Visit& visit) {
  Shape whole = buffer.spread->whole;
  auto [start, size] = buffer.spread->block(rank);
  Shape part = buffer.shape;
  part.insert(part.begin(), whole.size() - std::min(whole.size(), part.size()), 1);
  bool fits = part.size() == whole.size() && start.size() == whole.size() && size.size() == whole.size();
  if (fits && element_count(size) == 0) {
    return;
  }
  for (std::size_t axis = 0; fits && axis < whole.size(); ++axis) {
    fits = size[axis] <= part[axis] && start[axis] + size[axis] <= whole[axis];
  }
  if (!fits) {
    throw std::logic_error(fmt::format("rank {}'s block of {}, {} at {}, does not fit {} and {}", rank, buffer.name,
                                       to_text(size), to_text(start), to_text(whole), to_text(buffer.shape)));
  }
  // Innermost axes that are whole on both sides make one long element.
  std::uint64_t element = hal::size_of(buffer.type);
  std::size_t axes = whole.size();
  for (; axes > 0 && size[axes - 1] == whole[axes - 1] && size[axes - 1] == part[axes - 1]; --axes) {
    element *= size[axes - 1];
  }
  const std::uint64_t run = axes == 0 ? 1 : size[axes - 1];
  const std::uint64_t elements = element_count(size) * hal::size_of(buffer.type) / element;
  for (std::uint64_t first = 0; first < elements; first += run) {
    std::uint64_t in_whole = 0;
    std::uint64_t in_part = 0;
    std::uint64_t whole_stride = element;
    std::uint64_t part_stride = element;
    std::uint64_t rest = first;
    for (std::size_t axis = axes; axis-- > 0; rest /= size[axis]) {
      in_whole += (start[axis] + rest % size[axis]) * whole_stride;
      in_part += rest % size[axis] * part_stride;
      whole_stride *= whole[axis];
      part_stride *= part[axis];
    }
    visit(in_whole, in_part, run * element);
  }
}

}  // namespace

Tensor part_of(const Buffer& buffer, const Tensor& whole, unsigned rank) {
  if (Bytes{whole.bytes.size()} != dense_size(buffer.type, buffer.whole_shape())) {
    throw std::logic_error(fmt::format("{} is {}, but its values are {}", buffer.name, to_text(buffer.whole_shape()),
                                       to_text(whole.shape)));
  }
  Tensor part = Tensor::zeros(buffer.type, buffer.shape);
  for_each_block_run(buffer, rank, [&](std::uint64_t in_whole, std::uint64_t in_part, std::uint64_t bytes) {
    std::memcpy(part.bytes.data() + in_part, whole.bytes.data() + in_whole, bytes);
  });
  return part;
}

void put_part(const Buffer& buffer, const Tensor& part, unsigned rank, Tensor& whole) {
  for_each_block_run(buffer, rank, [&](std::uint64_t in_whole, std::uint64_t in_part, std::uint64_t bytes) {
    std::memcpy(whole.bytes.data() + in_whole, part.bytes.data() + in_part, bytes);
  });
}

}  // namespace systole
