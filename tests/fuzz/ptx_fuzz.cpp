#include <systole/ptx/syntax/module.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_ptx(std::string_view input) { ptx::syntax::parse_module(input, "input"); }

}  // namespace systole::fuzz
