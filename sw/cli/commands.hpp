#pragma once

#include <span>
#include <string>
#include <string_view>

namespace systole::cli {

enum class ExitStatus : int { kDone = 0, kProgramFailed = 1, kBadInput = 2, kInternalError = 3 };

/// The one refusal that is the host's doing, and not the input's.
inline constexpr std::string_view kHostOutOfMemory = "the host is out of memory";

/// The words after the command's name. Commands throw InputError for bad input.
using Arguments = std::span<const std::string>;

ExitStatus run_command(Arguments arguments);
ExitStatus cc_command(Arguments arguments);
ExitStatus show_command(Arguments arguments);
ExitStatus platforms_command(Arguments arguments);
ExitStatus compare_command(Arguments arguments);
ExitStatus sweep_command(Arguments arguments);
ExitStatus validate_command(Arguments arguments);

}  // namespace systole::cli
