#pragma once

#include <systole/compiler/layers/layer_table.hpp>
#include <systole/host/workload.hpp>

namespace systole::compiler {

/// Each layer on tensors of its own, in order.
Workload table_workload(LayerTable table);

std::vector<Workload::Option> table_options();

}  // namespace systole::compiler
