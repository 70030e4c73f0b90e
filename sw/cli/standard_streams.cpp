#include "standard_streams.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <iostream>
#include <system_error>
#include <systole/common/errors.hpp>

namespace systole::cli {

void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0) {
      ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
}

StandardOutput::StandardOutput() : real_(std::cout.rdbuf(this)) {}
StandardOutput::~StandardOutput() { std::cout.rdbuf(real_); }

void StandardOutput::finish() {
  sync();
  require(error_ == 0, "standard output", "cannot write: " + std::generic_category().message(error_));
}

bool StandardOutput::note(bool succeeded) {
  if (!succeeded && error_ == 0) {
    error_ = errno == 0 ? EIO : errno;
  }
  return succeeded;
}

int StandardOutput::sync() { return note(real_->pubsync() == 0) ? 0 : -1; }

StandardOutput::int_type StandardOutput::overflow(int_type c) {
  if (c == traits_type::eof()) {
    return traits_type::not_eof(c);
  }
  return note(real_->sputc(traits_type::to_char_type(c)) == c) ? c : traits_type::eof();
}

std::streamsize StandardOutput::xsputn(const char* text, std::streamsize count) {
  const std::streamsize written = real_->sputn(text, count);
  note(written == count);
  return written;
}

}  // namespace systole::cli
