#pragma once

#include <boost/align/aligned_allocator.hpp>
#include <vector>

namespace systole {

/// Starts on a cache line, so that no whole SIMD vector straddles two.
template <class T>
using AlignedVector = std::vector<T, boost::alignment::aligned_allocator<T, 64>>;

}  // namespace systole
