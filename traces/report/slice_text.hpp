#pragma once

#include <iosfwd>
#include <optional>
#include <span>
#include <string_view>
#include <systole/report/run_record.hpp>
#include <vector>

namespace systole {

/// 3 for "chip3" or "chip3.core0.mxu1".
std::optional<unsigned> chip_in(std::string_view name);

/// The few that were busy longest, the busiest first. Idle ones are left out.
std::vector<const LinkRecord*> hottest_links(const SliceRecord& slice);

/// One record for each unit of a chip, named like "chip*.core0.mxu1", with the cycles of all chips added up.
std::vector<UnitRecord> sums_over_chips(std::span<const UnitRecord> units);

/// The text report's lines about the run's slice.
void write_slice_text(std::ostream& out, const RunRecord& run);

}  // namespace systole
