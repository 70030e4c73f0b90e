#include "signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <systole/host/output_file.hpp>

namespace systole::cli {
namespace {

constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP};

std::atomic<const char*> stop_advice = "each output is either complete or as it was";
std::atomic<const char*> fresh_line = "";

sigset_t stop_signal_set() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : kStopSignals) {
    sigaddset(&set, signal);
  }
  return set;
}

/// Dying by the signal itself tells a shell to stop its loop or script too.
void end_by_signal(int signal) {
  remove_temporary_outputs();
  const char* cause = signal == SIGINT ? "systole: interrupted; " : "systole: terminated; ";
  for (const char* text : {fresh_line.load(), cause, stop_advice.load(), "\n"}) {
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text, std::strlen(text));
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  fresh_line = isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "";
  struct sigaction action{};
  action.sa_handler = end_by_signal;
  action.sa_mask = stop_signal_set();
  for (const int signal : kStopSignals) {
    // What nohup or a shell's & has set to be ignored stays so.
    if (struct sigaction inherited{}; sigaction(signal, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
      sigaction(signal, &action, nullptr);
    }
  }
}

void say_when_stopped(const char* advice) { stop_advice = advice; }

HeldSignals::HeldSignals() {
  const sigset_t held = stop_signal_set();
  pthread_sigmask(SIG_BLOCK, &held, &before_);
}

HeldSignals::~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace systole::cli
