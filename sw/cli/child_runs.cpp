#include "child_runs.hpp"

// Asio 1.74 uses std::exchange without including this.
#include <utility>
// The rest.
#include <fmt/core.h>
#include <sched.h>
#include <sys/wait.h>

#include <boost/asio/read.hpp>
#include <boost/process/args.hpp>
#include <boost/process/async_pipe.hpp>
#include <boost/process/child.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/io.hpp>
#include <boost/process/start_dir.hpp>
#include <cstring>
#include <memory>

namespace systole::cli {
namespace {

namespace asio = boost::asio;
namespace process = boost::process;

class Pool {
 public:
  using Handler = std::function<void(std::size_t, const ChildResult&)>;

  Pool(std::span<const ChildRun> runs, std::size_t jobs, const Handler& ended)
      : runs_(runs), jobs_(jobs), ended_(ended) {}

  void run() {
    for (std::size_t next = 0; next < runs_.size() || running_ > 0;) {
      if (next < runs_.size() && running_ < jobs_) {
        start(next++);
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

  void start(std::size_t index) {
    std::shared_ptr<Child> child;
    try {
      child = std::make_shared<Child>(context_);
      child->process =
          process::child(process::exe(program_), process::args(runs_[index].arguments),
                         process::start_dir(runs_[index].directory.string()), process::std_in = process::null,
                         process::std_out = child->output, process::std_err = child->errors);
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
      child.result.errors = fmt::format("the process was ended by a signal: {}", strsignal(WTERMSIG(status)));
    }
    --running_;
    ended_(index, child.result);
  }

  std::string program_ = std::filesystem::read_symlink("/proc/self/exe").string();
  std::span<const ChildRun> runs_;
  std::size_t jobs_;
  const Handler& ended_;
  asio::io_context context_;
  std::size_t running_ = 0;
};

}  // namespace

void run_children(std::span<const ChildRun> runs, std::size_t jobs,
                  const std::function<void(std::size_t, const ChildResult&)>& ended) {
  Pool(runs, jobs, ended).run();
}

std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cores)) : 1;
}

}  // namespace systole::cli
