#pragma once

#include <systole/host/workload.hpp>

namespace systole {

Workload attention_workload();

}  // namespace systole
