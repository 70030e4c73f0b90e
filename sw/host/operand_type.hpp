#pragma once

#include <systole/host/job.hpp>
#include <systole/mxu/mxu_config.hpp>

namespace systole {

/// Says in the job's notes how a type runs that the MXU lacks.
void note_operand_type(const MxuConfig& mxu, DataType type, Job& job);

}  // namespace systole
