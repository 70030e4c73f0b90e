#pragma once

#include <systole/ptx/types.hpp>

#include "clang_driver.hpp"
#include "command_line.hpp"

namespace systole::cli {

/// Makes PTX for the target that the line asks for, and prints the compiler's messages. `users` holds the user's
/// options and source. Throws InputError if the target is unknown, or lacks an instruction of the kernel.
ClangDriver::Result compile_cuda(const CommandLine& line, const Words& users);

/// The PTX of a source that a launch file names. Throws InputError if it does not compile.
std::string compile_launched_cuda(const std::filesystem::path& source, ptx::Architecture target);

}  // namespace systole::cli
