#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/output_file.hpp>

#include "command_line.hpp"
#include "commands.hpp"
#include "installation.hpp"

namespace systole::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr int kOldestClang = 18;

/// What to tell an author whose compiler or linker said both of these.
struct Hint {
  std::string_view error;
  std::string_view detail;
  std::string_view advice;
};

constexpr std::string_view kUndefined = "undefined symbol: ";
constexpr std::string_view kNoDoubles = "the scalar core has no double arithmetic; use float, and write 0.5F for 0.5";
constexpr std::string_view kNoHeap = "firmware has no heap; use variables, and a Scratch or an Allocator for VMEM";
constexpr Hint kHints[] = {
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

void print_hint(const std::string& output) {
  for (const Hint& hint : kHints) {
    std::istringstream lines(output);
    for (std::string line; std::getline(lines, line);) {
      const std::size_t error = line.find(hint.error);
      if (error != std::string::npos && line.find(hint.detail, error) != std::string::npos) {
        std::cerr << "systole: " << hint.advice << '\n';
        return;
      }
    }
  }
}

class ScratchFolder {
 public:
  ScratchFolder() {
    std::error_code error;
    std::string name = (fs::temp_directory_path(error) / "systole-cc-XXXXXX").string();
    if (error || mkdtemp(name.data()) == nullptr) {
      throw InputError("cannot make a temporary folder; set TMPDIR to one that can be written");
    }
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path operator/(const char* name) const { return path_ / name; }

 private:
  fs::path path_;
};

struct Finished {
  bool succeeded = false;
  std::string output;
};

/// Looks for the program on PATH. One that cannot be started has not succeeded.
Finished run_program(Words words, const ScratchFolder& scratch) {
  const fs::path log = scratch / "log";
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) {
    return {};
  }
  std::ostringstream output;
  output << std::ifstream(log).rdbuf();
  return {status == 0, output.str()};
}

bool is_recent_clang(const std::string& program, const ScratchFolder& scratch) {
  constexpr std::string_view kBefore = "clang version ";
  const Finished asked = run_program({program, "--version"}, scratch);
  const std::size_t at = asked.output.find(kBefore);
  return at != std::string::npos && std::strtol(&asked.output[at + kBefore.size()], nullptr, 10) >= kOldestClang;
}

std::string find_clang(const ScratchFolder& scratch) {
  if (const char* chosen = std::getenv("SYSTOLE_CLANG"); chosen != nullptr && *chosen != '\0') {
    if (!is_recent_clang(chosen, scratch)) {
      throw InputError(
          fmt::format("SYSTOLE_CLANG is {}, which is not a clang {} or later", in_quotes(chosen), kOldestClang));
    }
    return chosen;
  }
  for (const char* name : {"clang++-19", "clang++-20", "clang++-18", "clang++-21", "clang++-22", "clang++"}) {
    if (is_recent_clang(name, scratch)) {
      return name;
    }
  }
  throw InputError(fmt::format(
      "no clang {} or later is on PATH; install one with lld (on Debian, clang-19 and lld-19), or set SYSTOLE_CLANG",
      kOldestClang));
}

void check_source(const std::string& source, const fs::path& output) {
  const std::string extension = fs::path(source).extension().string();
  require(extension == ".cpp" || extension == ".cc" || extension == ".cxx", source,
          "a kernel's source is C++, in a file named .cpp");
  std::error_code unknown;
  require(fs::is_regular_file(source, unknown), source, "there is no such file");
  require(!same_regular_file(source, output), source, "-o would replace this source; choose another name");
}

Words compiler_options(const CommandLine& line) {
  const fs::path firmware = data_directory() / "firmware";
  require(fs::is_directory(firmware), firmware.string(),
          "this Systole was built without kernels; install clang 18 or later with lld, and build it again");
  const std::string include = (firmware / "include").string();
  Words words;
  std::istringstream flags(read_text_file(firmware / "compile_flags.txt", 1_MiB));
  for (std::string flag; flags >> flag;) {
    words.push_back(flag);
  }
  words.insert(words.end(),
               {"-Wall", "-I", include, "-fmacro-prefix-map=" + include + "/=", "-nostdlib", "-fuse-ld=lld",
                "-Wl,--gc-sections", "-T", firmware / "kernel.ld", firmware / "runtime.o"});
  for (const auto& [name, letter] : {std::pair{"include", "-I"}, {"define", "-D"}, {"optimize", "-O"}}) {
    for (const std::string& value : line.values(name)) {
      words.push_back(letter + value);
    }
  }
  if (isatty(STDERR_FILENO) != 0) {
    words.emplace_back("-fcolor-diagnostics");
  }
  return words;
}

}  // namespace

ExitStatus cc_command(Arguments arguments) {
  const std::vector<Flag> flags{
      {"output", "KERNEL.elf", "where the kernel goes", false, 'o'},
      {"include", "FOLDER", "look for headers here too", true, 'I'},
      {"define", "NAME[=VALUE]", "define a macro", true, 'D'},
      {"optimize", "LEVEL", "2 by default; 0 or g keeps variables for a debugger", false, 'O'},
  };
  const CommandLine line(arguments, flags);
  if (line.has("help")) {
    std::cout << "systole cc SOURCE.cpp... -o KERNEL.elf [options]\n\n"
              << help_for(flags) << "\nSYSTOLE_CLANG names the compiler; by default it is found on PATH.\n";
    return ExitStatus::kDone;
  }
  if (line.operands().empty() || !line.has("output")) {
    throw InputError("cc needs a source and an output: systole cc kernel.cpp -o kernel.elf");
  }
  const fs::path path = *line.value("output");
  const ScratchFolder scratch;
  Words words = compiler_options(line);
  for (const std::string& source : line.operands()) {
    check_source(source, path);
    // clang would take these for an option, or for a file of options.
    words.push_back(source.starts_with('-') || source.starts_with('@') ? "./" + source : source);
  }
  OutputFile output(path);
  words.insert(words.begin(), {find_clang(scratch), "-o", scratch / "kernel.elf"});
  const Finished compiled = run_program(words, scratch);
  std::cerr << compiled.output;
  if (!compiled.succeeded) {
    print_hint(compiled.output);
    throw InputError(fmt::format("the kernel did not compile, so {} was not written", path.string()));
  }
  output.stream() << std::ifstream(scratch / "kernel.elf", std::ios::binary).rdbuf();
  output.commit();
  return ExitStatus::kDone;
}

}  // namespace systole::cli
