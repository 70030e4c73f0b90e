#pragma once

#include <iosfwd>
#include <systole/report/run_record.hpp>

namespace systole {

/// The time, the utilisation, what bounds the run, and where each unit's cycles went.
void write_text_report(std::ostream& out, const RunRecord& run);

}  // namespace systole
