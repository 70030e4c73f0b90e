#include <systole/compiler/stablehlo/import.hpp>
#include <systole/config/text_file.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_stablehlo(std::string_view input) {
  const std::string text = read_text_file(input_file(input), 1_MiB);
  const unsigned chips = text.find("num_partitions = 4") == std::string::npos ? 1 : 4;
  compiler::stablehlo::import_module(compiler::stablehlo::read_module(text, "input"), chips);
}

}  // namespace systole::fuzz
