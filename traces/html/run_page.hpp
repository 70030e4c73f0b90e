#pragma once

#include <iosfwd>
#include <string_view>
#include <systole/html/pages.hpp>
#include <systole/report/run_record.hpp>

namespace systole {

/// `timeline` is a TimelineDigest's JSON, and `wavefront` a WavefrontRecorder's, or "null".
void write_run_page(std::ostream& out, const HtmlPages& pages, const RunRecord& run, std::string_view timeline,
                    std::string_view wavefront);

}  // namespace systole
