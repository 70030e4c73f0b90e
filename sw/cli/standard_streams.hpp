#pragma once

#include <streambuf>

namespace systole::cli {

/// If stdin, stdout or stderr is closed, the next file opened would take its number, and get the report or the
/// messages. This fills the gap with a descriptor that fails as a closed one does.
void reserve_standard_descriptors();

/// While it lives, it stands behind std::cout and remembers why a write failed.
class StandardOutput : private std::streambuf {
 public:
  StandardOutput();
  StandardOutput(const StandardOutput&) = delete;
  StandardOutput& operator=(const StandardOutput&) = delete;
  ~StandardOutput() override;

  /// Flushes. Throws InputError if anything could not be written.
  void finish();

 private:
  int sync() override;
  int_type overflow(int_type c) override;
  std::streamsize xsputn(const char* text, std::streamsize count) override;
  bool note(bool succeeded);

  std::streambuf* real_;
  int error_ = 0;
};

}  // namespace systole::cli
