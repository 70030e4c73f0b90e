#include <systole/compiler/stablehlo/syntax/module.hpp>
#include <systole/config/text_file.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_stablehlo(std::string_view input) {
  const std::string text = read_text_file(input_file(input), 1_MiB);
  compiler::stablehlo::parse_module(text, "input",
                                    [](std::string_view operation) { return !operation.ends_with('x'); });
}

}  // namespace systole::fuzz
