#include "child_runs.hpp"

// Asio 1.74 uses std::exchange without including this.
#include <utility>
// The rest.
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <boost/asio/read.hpp>
#include <boost/process/args.hpp>
#include <boost/process/async_pipe.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <boost/process/search_path.hpp>
#include <boost/process/start_dir.hpp>
#include <csignal>
#include <cstring>
#include <memory>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>

namespace systole::cli {
namespace {

namespace asio = boost::asio;
namespace process = boost::process;

/// Each child holds two of this process's file descriptors.
constexpr std::uint64_t kMostJobs = 256;

class Pool {
 public:
  explicit Pool(const ChildEnded& ended) : ended_(ended) {}

  void run(std::size_t count, const ChildSource& run_at, std::size_t jobs) {
    for (std::size_t next = 0; next < count || running_ > 0;) {
      if (next < count && running_ < jobs) {
        if (const std::optional<ChildRun> wanted = run_at(next)) {
          start(next, *wanted);
        }
        ++next;
      } else {
        context_.restart();
        context_.run_one();
      }
    }
  }

 private:
  struct Child {
    explicit Child(asio::io_context& context) : output(context), errors(context) {}

    process::async_pipe output;
    process::async_pipe errors;
    process::child process;
    ChildResult result;
    int open_pipes = 2;
  };

  void start(std::size_t index, const ChildRun& wanted) {
    const std::string program = wanted.program.empty() ? program_ : process::search_path(wanted.program).string();
    if (program.empty()) {
      ended_(index, {ChildResult::kNoStatus, "", fmt::format("{} is not on PATH", wanted.program)});
      return;
    }
    const auto die_with_parent = [](auto&) { prctl(PR_SET_PDEATHSIG, SIGKILL); };
    std::shared_ptr<Child> child;
    try {
      child = std::make_shared<Child>(context_);
      child->process = process::child(process::exe(program), process::args(wanted.arguments),
                                      process::start_dir(wanted.directory.string()), process::std_in = process::null,
                                      process::std_out = child->output, process::std_err = child->errors,
                                      process::extend::on_exec_setup(die_with_parent));
    } catch (const std::exception& error) {
      ended_(index, {ChildResult::kNoStatus, "", fmt::format("cannot start a process: {}", error.what())});
      return;
    }
    ++running_;
    const auto closed = [this, index, child](const boost::system::error_code&, std::size_t) {
      if (--child->open_pipes == 0) {
        finish(index, *child);
      }
    };
    asio::async_read(child->output, asio::dynamic_buffer(child->result.output), closed);
    asio::async_read(child->errors, asio::dynamic_buffer(child->result.errors), closed);
  }

  void finish(std::size_t index, Child& child) {
    child.process.wait();
    const int status = child.process.native_exit_code();
    if (WIFEXITED(status)) {
      child.result.status = WEXITSTATUS(status);
    } else {
      child.result.signal = WTERMSIG(status);
      child.result.errors = fmt::format("the process was ended by a signal: {}", strsignal(WTERMSIG(status)));
    }
    --running_;
    ended_(index, child.result);
  }

  std::string program_ = this_program().string();
  const ChildEnded& ended_;
  asio::io_context context_;
  std::size_t running_ = 0;
};

std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cores)) : 1;
}

}  // namespace

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

void run_children(std::size_t count, const ChildSource& run_at, std::size_t jobs, const ChildEnded& ended) {
  Pool(ended).run(count, run_at, jobs);
}

void run_children(std::span<const ChildRun> runs, std::size_t jobs, const ChildEnded& ended) {
  run_children(runs.size(), [&](std::size_t index) { return runs[index]; }, jobs, ended);
}

ChildResult run_child(const ChildRun& run) {
  ChildResult only;
  run_children({&run, 1}, 1, [&](std::size_t, const ChildResult& result) { only = result; });
  return only;
}

std::size_t jobs_of(const CommandLine& line) {
  const auto text = line.value("jobs");
  const std::uint64_t jobs =
      text ? in_context("--jobs", [&] { return parse_count(*text); }) : std::min(usable_cores(), kMostJobs);
  if (jobs == 0 || jobs > kMostJobs) {
    throw InputError(fmt::format("--jobs is {}; it must be from 1 to {}", jobs, kMostJobs));
  }
  return jobs;
}

}  // namespace systole::cli
