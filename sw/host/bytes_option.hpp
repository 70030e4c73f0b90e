#pragma once

#include <optional>
#include <systole/host/workload.hpp>

namespace systole {

/// `--bytes`, as a plain number or with a unit. Throws InputError for anything else.
std::optional<Bytes> bytes_asked(const WorkloadRequest& request);

}  // namespace systole
