#include <systole/config/flat_yaml.hpp>
#include <systole/config/ini_file.hpp>

#include "targets.hpp"

namespace systole::fuzz {

/// INI files are much alike, so they share the samples.
void fuzz_yaml(std::string_view input) {
  const std::filesystem::path path = input_file(input);
  allow_refusal([&] { read_ini_file(path); });
  read_flat_yaml(path);
}

}  // namespace systole::fuzz
