#pragma once

#include <systole/host/job.hpp>

namespace systole {

/// Floats uniform in [-1, 1], or integers over their whole range. The same seed and name give the same values on every
/// host.
Tensor random_tensor(const Buffer& buffer, std::uint64_t seed);

}  // namespace systole
