#include <systole/config/flat_yaml.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_yaml(std::string_view input) { read_flat_yaml(input_file(input)); }

}  // namespace systole::fuzz
