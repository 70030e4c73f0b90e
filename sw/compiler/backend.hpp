#pragma once

#include <string>
#include <systole/compiler/plan/plan.hpp>
#include <systole/host/workload.hpp>
#include <vector>

namespace systole::compiler {

/// A plan, as a job for one platform. The caller gives the job its name and summary.
struct Lowered {
  Job job;

  // For --dump-plan.
  std::vector<std::string> tiles{};   ///< For each step, how it is tiled, and which kernel runs it.
  std::vector<std::string> places{};  ///< For each buffer, like "vmem+0x4000".
};

// What each back end asks of a plan, and the back ends. They throw InputError for what does not fit the platform. The
// report has a row for each run of neighbouring steps with the same name and line; a row in a loop sums all its passes.

inline bool shares_row(const Plan& plan, std::size_t step) {
  return step > 0 && plan.steps[step - 1].name == plan.steps[step].name &&
         plan.steps[step - 1].line == plan.steps[step].line;
}

PlanOptions plan_options_for(const TpuConfig& tpu);
Lowered lower(const Plan& plan, const TpuConfig& tpu, const WorkloadRequest& request);

PlanOptions plan_options_for(const BareArrayConfig& array);
Lowered lower(const Plan& plan, const BareArrayConfig& array, const WorkloadRequest& request);

PlanOptions plan_options_for(const GpuConfig& gpu);
Lowered lower(const Plan& plan, const GpuConfig& gpu, const WorkloadRequest& request);

}  // namespace systole::compiler
