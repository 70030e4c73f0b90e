#include <systole/config/flat_yaml.hpp>
#include <systole/config/scalesim_config.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_ini(std::string_view input) {
  std::vector<std::string> warnings;
  read_scalesim_config(input_file(input), warnings);
}

}  // namespace systole::fuzz
