#pragma once

#include <csignal>

namespace systole::cli {

/// From then on, Ctrl-C, SIGTERM and SIGHUP end the process with a message and no temporary files, and a closed pipe or
/// a limit on a file's size shows as a write that failed.
void handle_signals();

/// The end of that message. It must last as long as the process.
void say_when_stopped(const char* advice);

/// While it lives, those three signals wait.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

 private:
  sigset_t before_{};
};

}  // namespace systole::cli
