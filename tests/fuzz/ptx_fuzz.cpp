#include <systole/ptx/kernel.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_ptx(std::string_view input) { ptx::load_kernel(input, {.file = "input"}); }

}  // namespace systole::fuzz
