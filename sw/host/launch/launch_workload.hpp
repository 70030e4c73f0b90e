#pragma once

#include <systole/host/launch/launch_file.hpp>
#include <systole/host/workload.hpp>

namespace systole {

/// A launch file as a workload. A request's inputs must include the files that it names, or others in their place.
Workload launch_workload(const LaunchFile& launch);

}  // namespace systole
