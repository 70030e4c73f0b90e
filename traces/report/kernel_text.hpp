#pragma once

#include <iosfwd>
#include <systole/report/kernel_record.hpp>

namespace systole {

/// The part of the text report that explains a GPU's kernel.
void write_kernel_text(std::ostream& out, const KernelRecord& kernel);

}  // namespace systole
