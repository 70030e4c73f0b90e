#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <systole/catalog/platform_config.hpp>
#include <systole/common/errors.hpp>

#include "command_line.hpp"
#include "commands.hpp"
#include "installation.hpp"

namespace systole::cli {
namespace {

void print_settings(const std::string& kind) {
  const auto schemas = platform_schemas();
  std::cout << "| Setting | Range | Default | Meaning |\n|---|---|---|---|\n";
  for (const Setting& setting : std::ranges::find(schemas, kind, &Schema::kind)->settings) {
    std::cout << fmt::format("| `{}` | {} | {} | {} |\n", setting.key, setting.allowed(),
                             setting.default_text.value_or(""), setting.about);
  }
}

}  // namespace

ExitStatus show_command(Arguments arguments) {
  const std::array flags{Flag{"set", "KEY=VALUE", "override one setting", true},
                         Flag{"settings", "", "explain the settings of this kind of platform instead"}};
  const CommandLine line(arguments, flags);
  if (line.has("help")) {
    std::cout << "systole show PLATFORM [options]\n\nPLATFORM is a preset or a YAML file.\n\n" << help_for(flags);
    return ExitStatus::kDone;
  }
  line.allow_operands(1);
  if (line.operands().empty()) {
    throw InputError("show needs a platform: a YAML file, or one of the presets that `systole platforms` lists");
  }
  const Description description = load_platform(line.operands().front(), line.values("set"));
  platform_config(description);  // Refuses settings that contradict one another.
  if (line.has("settings")) {
    print_settings(description.kind);
  } else {
    std::cout << to_yaml(description);
  }
  return ExitStatus::kDone;
}

ExitStatus platforms_command(Arguments arguments) {
  const CommandLine line(arguments, {});
  line.allow_operands(0);
  if (line.has("help")) {
    std::cout << "systole platforms\n\nLists the presets. `systole show NAME` prints one.\n";
    return ExitStatus::kDone;
  }
  for (const std::string& name : preset_names(data_directory() / "presets")) {
    std::cout << fmt::format("{:<13} {}\n", name, load_platform(name, {}).about);
  }
  return ExitStatus::kDone;
}

}  // namespace systole::cli
