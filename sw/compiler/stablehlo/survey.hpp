#pragma once

#include <string>
#include <systole/compiler/stablehlo/syntax/module.hpp>
#include <vector>

namespace systole::compiler::stablehlo {

/// Throws one InputError that names every operation and type in the module that cannot be run, with its lines. Gives
/// notes on the types that run as others.
std::vector<std::string> survey(const Module& module);

}  // namespace systole::compiler::stablehlo
