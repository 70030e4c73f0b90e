#pragma once

#include <systole/host/job.hpp>

// Between a buffer's whole tensor and what each rank holds of it. The buffer has a spread.
namespace systole {

Tensor part_of(const Buffer& buffer, const Tensor& whole, unsigned rank);
void put_part(const Buffer& buffer, const Tensor& part, unsigned rank, Tensor& whole);

}  // namespace systole
