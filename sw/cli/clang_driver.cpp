#include "clang_driver.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>

namespace systole::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestClang = 18;

std::string bytes_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

/// Looks for the program on PATH. One that cannot be started has not succeeded.
ClangDriver::Result run_program(Words words, const fs::path& scratch) {
  const fs::path log = scratch / "log";
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none_held;
  sigemptyset(&none_held);
  posix_spawnattr_setsigmask(&attributes, &none_held);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child) {
    return {};
  }
  return {status == 0, bytes_of(log)};
}

bool is_recent_clang(const std::string& program, const fs::path& scratch) {
  constexpr std::string_view kBefore = "clang version ";
  const ClangDriver::Result asked = run_program({program, "--version"}, scratch);
  const std::size_t at = asked.messages.find(kBefore);
  return at != std::string::npos && std::strtol(&asked.messages[at + kBefore.size()], nullptr, 10) >= kOldestClang;
}

std::string find_clang(const fs::path& scratch) {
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

}  // namespace

Words flags_in(const fs::path& folder) {
  require(fs::is_directory(folder), folder.string(),
          "this Systole was built without kernels; install clang 18 or later with lld, and build it again");
  Words words;
  std::istringstream flags(read_text_file(folder / "compile_flags.txt", 1_MiB));
  for (std::string flag; flags >> flag;) {
    words.push_back(flag);
  }
  return words;
}

ClangDriver::ClangDriver() {
  std::error_code error;
  std::string name = (fs::temp_directory_path(error) / "systole-cc-XXXXXX").string();
  if (error || mkdtemp(name.data()) == nullptr) {
    throw InputError("cannot make a temporary folder; set TMPDIR to one that can be written");
  }
  scratch_ = name;
}

ClangDriver::~ClangDriver() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

ClangDriver::Result ClangDriver::compile(Words words) const {
  const fs::path product = scratch_ / "kernel";
  words.insert(words.begin(), {find_clang(scratch_), "-o", product});
  Result result = run_program(words, scratch_);
  if (result.succeeded) {
    result.product = bytes_of(product);
  }
  return result;
}

void print_hint(std::span<const Hint> hints, const std::string& messages) {
  for (const Hint& hint : hints) {
    std::istringstream lines(messages);
    for (std::string line; std::getline(lines, line);) {
      const std::size_t error = line.find(hint.error);
      if (error != std::string::npos && line.find(hint.detail, error) != std::string::npos) {
        std::cerr << "systole: " << hint.advice << '\n';
        return;
      }
    }
  }
}

}  // namespace systole::cli
