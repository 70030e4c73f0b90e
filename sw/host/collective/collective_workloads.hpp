#pragma once

#include <systole/host/collective/collective.hpp>
#include <systole/host/workload.hpp>

namespace systole {

Workload collective_workload(CollectiveKind kind);

}  // namespace systole
