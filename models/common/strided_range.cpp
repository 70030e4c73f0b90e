#include <fmt/core.h>

#include <algorithm>
#include <systole/common/strided_range.hpp>

namespace systole {
namespace {

/// The dimension with the longest stride among those that repeat, or null for a single run.
StridedRange::Dimension* widest(StridedRange& range) {
  StridedRange::Dimension* found = nullptr;
  for (auto& dimension : range.outer) {
    if (dimension.count > 1 && dimension.stride > 0 && (found == nullptr || dimension.stride > found->stride)) {
      found = &dimension;
    }
  }
  return found;
}

/// Peels the longest stride of either range, and looks only at the slices that reach into the other.
std::optional<Address> search(StridedRange a, StridedRange b) {
  if (a.base >= b.end() || b.base >= a.end()) {
    return std::nullopt;
  }
  StridedRange::Dimension* of_a = widest(a);
  const StridedRange::Dimension* of_b = widest(b);
  if (of_a == nullptr && of_b == nullptr) {
    return std::max(a.base, b.base);
  }
  if (of_a == nullptr || (of_b != nullptr && of_b->stride > of_a->stride)) {
    return search(b, a);
  }
  const StridedRange::Dimension peeled = *of_a;
  *of_a = {};
  // Two columns of one matrix: the common case, and one that needs no walk.
  if (of_b != nullptr && of_b->stride == peeled.stride) {
    StridedRange slice = b;
    *widest(slice) = {};
    const std::uint64_t gap = (b.base % peeled.stride + peeled.stride - a.base % peeled.stride) % peeled.stride;
    if (gap >= a.end() - a.base && slice.end() - slice.base <= peeled.stride - gap) {
      return std::nullopt;
    }
  }
  const Address base = a.base;
  const std::uint64_t first = b.base < a.end() ? 0 : (b.base - a.end()) / peeled.stride + 1;
  const std::uint64_t last = std::min(peeled.count - 1, (b.end() - 1 - base) / peeled.stride);
  for (std::uint64_t i = first; i <= last; ++i) {
    a.base = base + i * peeled.stride;
    if (const auto found = search(a, b)) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace

bool StridedRange::valid() const {
  std::uint64_t bytes = width.count();
  Address limit = 0;
  bool overflow = __builtin_add_overflow(base, bytes, &limit);
  for (const Dimension& dimension : outer) {
    std::uint64_t reach = 0;
    overflow = overflow || __builtin_mul_overflow(bytes, dimension.count, &bytes) ||
               __builtin_mul_overflow(dimension.count - 1, dimension.stride, &reach) ||
               __builtin_add_overflow(limit, reach, &limit);
  }
  return !overflow && bytes > 0;
}

StridedRange StridedRange::simplified() const {
  StridedRange result = contiguous(base, width);
  std::size_t used = 0;
  for (const Dimension& dimension : outer) {
    if (dimension.count == 1) {
      continue;
    }
    if (used == 0 && dimension.stride == result.width.count()) {
      result.width = result.width * dimension.count;
    } else if (used > 0 && dimension.stride == result.outer[used - 1].count * result.outer[used - 1].stride) {
      result.outer[used - 1].count *= dimension.count;
    } else {
      result.outer[used++] = dimension;
    }
  }
  return result;
}

StridedRange StridedRange::piece(Bytes offset, Bytes most) const {
  if (offset == Bytes{} && size() <= most) {
    return *this;
  }
  const Bytes within{offset.count() % width.count()};
  StridedRange result = contiguous(base + within.count(), std::min(width - within, most));
  bool whole = result.width == width;
  std::uint64_t run = offset.count() / width.count();
  for (std::size_t d = 0; d < outer.size(); ++d) {
    const std::uint64_t index = run % outer[d].count;
    run /= outer[d].count;
    result.base += index * outer[d].stride;
    if (whole) {
      result.outer[d] = {std::min(outer[d].count - index, most.count() / result.size().count()), outer[d].stride};
      whole = result.outer[d].count == outer[d].count;
    }
  }
  return result;
}

std::optional<Address> shared_address(const StridedRange& a, const StridedRange& b) {
  if (a.base >= b.end() || b.base >= a.end()) {
    return std::nullopt;
  }
  return search(a.simplified(), b.simplified());
}

std::string to_string(const StridedRange& range) {
  std::string text = fmt::format("{:#x} + {} bytes", range.base, range.width.count());
  for (const auto& dimension : range.outer) {
    if (dimension.count != 1) {
      text += fmt::format(" x {} (stride {})", dimension.count, dimension.stride);
    }
  }
  return text;
}

}  // namespace systole
