#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/output_file.hpp>

#include "cc_cuda.hpp"
#include "clang_driver.hpp"
#include "command_line.hpp"
#include "commands.hpp"
#include "installation.hpp"

namespace systole::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUndefined = "undefined symbol: ";
constexpr std::string_view kNoDoubles = "the scalar core has no double arithmetic; use float, and write 0.5F for 0.5";
constexpr std::string_view kNoHeap = "firmware has no heap; use variables, and a Scratch or an Allocator for VMEM";
constexpr Hint kFirmwareHints[] = {
    {"undefined symbol: __", "df", kNoDoubles},
    {"undefined symbol: __", "tf", kNoDoubles},
    {"undefined symbol: __", "ti3", "firmware has no 128-bit division"},
    {kUndefined, "operator new", kNoHeap},
    {kUndefined, "operator delete", kNoHeap},
    {kUndefined, "malloc", kNoHeap},
    {kUndefined, "kernel_main", "name the function that runs: SYSTOLE_KERNEL(my_kernel);"},
    {kUndefined, "printf", "printf is systole::hal::printf, from <systole/hal/kernel.hpp>"},
    {kUndefined, "", "firmware has no C library but memcpy, memmove, memset, memcmp and strlen"},
    {"error: ", "' file not found",
     "firmware has no standard library; there are <stdint.h>, <stddef.h> and <systole/hal/kernel.hpp>, and -I adds a "
     "folder"},
    {"error: ", "invalid linker name", "linking needs lld, of the same version as clang (on Debian, lld-19)"},
};

bool is_cuda(const std::string& source) { return fs::path(source).extension() == ".cu"; }

void check_source(const std::string& source, const fs::path& output) {
  const std::string extension = fs::path(source).extension().string();
  require(extension == ".cpp" || extension == ".cc" || extension == ".cxx" || is_cuda(source), source,
          "a kernel's source is C++, in a file named .cpp, or for a GPU CUDA, in a file named .cu");
  std::error_code unknown;
  require(fs::is_regular_file(source, unknown), source, "there is no such file");
  require(!same_regular_file(source, output), source, "-o would replace this source; choose another name");
}

/// The user's options and sources, as clang takes them.
Words users_words(const CommandLine& line, const fs::path& output) {
  Words words{"-Wall"};
  for (const auto& [name, letter] : {std::pair{"include", "-I"}, {"define", "-D"}, {"optimize", "-O"}}) {
    for (const std::string& value : line.values(name)) {
      words.push_back(letter + value);
    }
  }
  if (isatty(STDERR_FILENO) != 0) {
    words.emplace_back("-fcolor-diagnostics");
  }
  for (const std::string& source : line.operands()) {
    check_source(source, output);
    // clang would take these for an option, or for a file of options.
    words.push_back(source.starts_with('-') || source.starts_with('@') ? "./" + source : source);
  }
  return words;
}

ClangDriver::Result compile_firmware(const CommandLine& line, const Words& users) {
  for (const char* flag : {"platform", "arch"}) {
    require(!line.has(flag), fmt::format("--{}", flag), "it is for CUDA; firmware runs on every TPU as it is");
  }
  const fs::path firmware = data_directory() / "firmware";
  const std::string include = (firmware / "include").string();
  Words words = flags_in(firmware);
  words.insert(words.end(), {"-I", include, "-fmacro-prefix-map=" + include + "/=", "-nostdlib", "-fuse-ld=lld",
                             "-Wl,--gc-sections", "-T", firmware / "kernel.ld", firmware / "runtime.o"});
  words.insert(words.end(), users.begin(), users.end());
  ClangDriver::Result result = ClangDriver().compile(words);
  std::cerr << result.messages;
  if (!result.succeeded) {
    print_hint(kFirmwareHints, result.messages);
  }
  return result;
}

}  // namespace

ExitStatus cc_command(Arguments arguments) {
  const std::vector<Flag> flags{
      {"output", "KERNEL", "where the kernel goes: an .elf from C++, a .ptx from CUDA", false, 'o'},
      {"include", "FOLDER", "look for headers here too", true, 'I'},
      {"define", "NAME[=VALUE]", "define a macro", true, 'D'},
      {"optimize", "LEVEL", "2 by default, and 3 for CUDA; 0 or g keeps variables for a debugger", false, 'O'},
      {"platform", "GPU", "compile CUDA for this preset or description", false, 'p'},
      {"arch", "NAME", "or for sm_80, sm_89 or sm_90a; by default, the oldest that has the kernel's instructions"},
  };
  const CommandLine line(arguments, flags);
  if (line.has("help")) {
    std::cout << "systole cc SOURCE.cpp... -o KERNEL.elf [options]\nsystole cc SOURCE.cu -o KERNEL.ptx [options]\n\n"
              << help_for(flags) << "\nSYSTOLE_CLANG names the compiler; by default it is found on PATH.\n";
    return ExitStatus::kDone;
  }
  if (line.operands().empty() || !line.has("output")) {
    throw InputError(
        "cc needs a source and an output: systole cc kernel.cpp -o kernel.elf, or systole cc kernel.cu -o kernel.ptx");
  }
  const fs::path path = *line.value("output");
  const Words users = users_words(line, path);
  const bool cuda = std::ranges::any_of(line.operands(), is_cuda);
  require(!cuda || line.operands().size() == 1, "cc", "CUDA is not linked, so give one .cu file and #include the rest");
  require(path.extension() != (cuda ? ".elf" : ".ptx"), path.string(),
          "a .cu source makes a .ptx, for a GPU, and a .cpp source makes an .elf, for a TPU");
  OutputFile output(path);
  const ClangDriver::Result compiled = cuda ? compile_cuda(line, users) : compile_firmware(line, users);
  if (!compiled.succeeded) {
    throw InputError(fmt::format("the kernel did not compile, so {} was not written", path.string()));
  }
  output.stream() << compiled.product;
  output.commit();
  return ExitStatus::kDone;
}

}  // namespace systole::cli
