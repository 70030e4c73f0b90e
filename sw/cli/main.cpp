#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <new>
#include <systemc>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <vector>

#include "commands.hpp"
#include "signals.hpp"
#include "standard_streams.hpp"

namespace systole::cli {
namespace {

struct Subcommand {
  std::string_view name;
  std::string_view usage;
  std::string_view about;
  ExitStatus (*run)(Arguments);
};

constexpr std::array kCommands{
    Subcommand{"run", "WORKLOAD [options]", "simulate a workload on a platform", run_command},
    Subcommand{"compare", "WORKLOAD -p A -p B ...", "run it on several platforms, side by side", compare_command},
    Subcommand{"sweep", "WORKLOAD --vary KEY=V1,V2 ...", "run it for every mix of settings, into a table",
               sweep_command},
    Subcommand{"cc", "SOURCE.cpp -o KERNEL.elf", "compile a kernel, for a launch file to run", cc_command},
    Subcommand{"platforms", "", "list the presets", platforms_command},
    Subcommand{"show", "PLATFORM [--set KEY=VALUE]...", "print a platform's settings, as YAML that -p accepts",
               show_command},
    Subcommand{"validate", "TABLE.csv... [options]", "compare modelled times with measured ones", validate_command},
};

std::string usage() {
  std::string text = "Systole simulates AI accelerators: real kernels, real values, cycle timing.\n\n";
  for (const Subcommand& command : kCommands) {
    text += fmt::format("  systole {:<40}{}\n", fmt::format("{} {}", command.name, command.usage), command.about);
  }
  return text + "\nEach command takes --help. To begin: systole run matmul --m 512 --n 512 --k 512 --check\n";
}

ExitStatus dispatch(Arguments words) {
  if (words.empty()) {
    std::cerr << usage();
    return ExitStatus::kBadInput;
  }
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    std::cout << (name == "--version" ? "systole " SYSTOLE_VERSION "\n" : usage());
    return ExitStatus::kDone;
  }
  std::vector<std::string> names;
  for (const Subcommand& command : kCommands) {
    if (command.name == name) {
      return command.run(words.subspan(1));
    }
    names.emplace_back(command.name);
  }
  throw InputError(fmt::format("unknown command {} (the commands are {}){}", in_quotes(name), list_of(names, " and "),
                               did_you_mean(name, names)));
}

ExitStatus guarded(Arguments words) {
  try {
    StandardOutput output;
    const ExitStatus status = dispatch(words);
    output.finish();
    return status;
  } catch (const InputError& error) {
    std::cerr << "systole: " << error.what() << '\n';
    return ExitStatus::kBadInput;
  } catch (const std::bad_alloc&) {
    std::cerr << "systole: " << kHostOutOfMemory << "; use smaller sizes, or --timing-only, which stores no tensors\n";
    return ExitStatus::kBadInput;
  } catch (const std::exception& error) {
    std::cerr << "systole: internal error: " << error.what() << '\n';
    return ExitStatus::kInternalError;
  }
}

}  // namespace
}  // namespace systole::cli

int sc_main(int argc, char** argv) {
  return static_cast<int>(systole::cli::guarded(std::vector<std::string>(argv + 1, argv + argc)));
}

int main(int argc, char** argv) {
  setenv("SC_COPYRIGHT_MESSAGE", "DISABLE", 1);
  systole::cli::reserve_standard_descriptors();
  systole::cli::handle_signals();
  return sc_core::sc_elab_and_sim(argc, argv);
}
