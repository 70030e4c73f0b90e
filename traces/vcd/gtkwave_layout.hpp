#pragma once

#include <iosfwd>
#include <span>
#include <string_view>
#include <systole/vcd/vcd_writer.hpp>

namespace systole {

/// A GTKWave save file for the dump named `vcd_name` in the same folder: a group for each unit, states as their names,
/// addresses in hexadecimal, and the view fitted to the trace, which ends in cycle `end`.
void write_gtkwave_layout(std::ostream& out, std::string_view vcd_name, const VcdWriter::Config& config,
                          std::span<const TracedProbe> all, Cycles end);

}  // namespace systole
