#pragma once

#include <iosfwd>
#include <optional>
#include <string>
#include <systole/report/run_record.hpp>

namespace systole {

/// Where a run sits under the roofs of arithmetic and of device memory.
struct Roofline {
  double intensity = 0;  ///< Flops for each byte of device memory.
  double ridge = 0;      ///< The intensity at which the two roofs meet.
  double roof = 0;       ///< Flops a second, at the run's intensity.
  double share = 0;      ///< Of that roof, which the run reached.
};

/// Read from and written to device memory.
Bytes memory_bytes_of(const RunRecord& run);

/// Nothing if the run has no products, or the platform no DRAM, or the run used none.
std::optional<Roofline> roofline_of(const RunRecord& run);

/// One sentence, or nothing if there is no roof to speak of.
std::string roofline_text(const RunRecord& run);

/// Like "waiting for HBM".
std::string text_of(const Verdict::Share& share);

/// Like "71.0% waiting for HBM; 12.3% MXU padding": the shares that matter.
std::string verdict_headline(const RunRecord& run);

/// The text report's lines for the verdict, the chain and the roofline.
void write_verdict_text(std::ostream& out, const RunRecord& run);

}  // namespace systole
