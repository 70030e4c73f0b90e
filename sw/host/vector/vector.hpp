#pragma once

#include <systole/host/workload.hpp>

namespace systole {

Workload softmax_workload();
Workload rmsnorm_workload();
Workload add_workload();
Workload copy_workload();

}  // namespace systole
