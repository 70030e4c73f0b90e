#include "installation.hpp"

#include <systole/catalog/platform_config.hpp>
#include <systole/common/errors.hpp>
#include <systole/host/shipped.hpp>

#include "warnings.hpp"

namespace systole::cli {

std::filesystem::path data_directory() {
  std::filesystem::path directory = data_beside_program();
  if (!std::filesystem::is_directory(directory / "presets")) {
    throw InputError(directory.string() + ": the presets and kernels are not here; link to the program or install it " +
                     "with `cmake --install`, rather than copying it alone");
  }
  return directory;
}

Description load_platform(std::string_view name_or_path, std::span<const std::string> overrides) {
  Description description = load_description(name_or_path, overrides, platform_schemas(), data_directory() / "presets");
  warn_once(description.warnings);
  return description;
}

}  // namespace systole::cli
