#pragma once

#include <memory>
#include <systole/pod/pod.hpp>
#include <systole/tpu/tpu_config.hpp>

namespace systole {

/// A slice of TPU chips, "chip0" and on, joined by ICI. Throws InputError as IciNetwork does.
std::unique_ptr<Pod> make_tpu_pod(const TpuConfig& chip, const Slice& slice);

}  // namespace systole
