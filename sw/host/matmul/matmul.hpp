#pragma once

#include <systole/host/workload.hpp>

namespace systole {

Workload matmul_workload();

}  // namespace systole
