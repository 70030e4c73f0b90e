#include <fmt/core.h>

#include <systole/host/operand_type.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {

void note_operand_type(const MxuConfig& mxu, DataType type, Job& job) {
  const unsigned passes = passes_of(type);
  if (passes > 1) {
    job.notes.push_back(
        fmt::format("{} runs as {} bf16 passes, so it reaches at most 1/{} of the peak; --dtype bf16 takes one",
                    name_of(type), passes, passes));
  } else if (type != DataType::kBf16 && mxu.own_rate(type) == 0) {
    job.notes.push_back(fmt::format(
        "this MXU has no {0} mode: {0} is widened to bf16 on its way into the array, and runs at the bf16 rate{1}",
        name_of(type), type == DataType::kI8 ? ", with exact sums" : ""));
  }
}

}  // namespace systole
