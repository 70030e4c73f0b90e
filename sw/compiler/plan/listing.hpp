#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <systole/compiler/plan/plan.hpp>

namespace systole::compiler {

/// Every step and buffer, with what a back end says of each, if anything.
void write_listing(std::ostream& out, const Plan& plan, std::span<const std::string> tiles,
                   std::span<const std::string> places);

}  // namespace systole::compiler
