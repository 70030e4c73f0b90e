#include "row_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <systole/common/errors.hpp>

namespace systole::cli {
namespace {

[[noreturn]] void refuse_row_file(const std::filesystem::path& path, std::string_view action, int error) {
  throw InputError(fmt::format("{}: cannot {}: {}", path.string(), action, std::generic_category().message(error)));
}

}  // namespace

RowFile::RowFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) {
    refuse_row_file(path_, "write", errno);
  }
  // Some clusters' file systems have no locks; that is no reason to stop.
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(descriptor_);
    throw InputError(path_.string() + ": another sweep is writing this file; wait for it, or choose another name");
  }
  size_ = static_cast<std::uint64_t>(::lseek(descriptor_, 0, SEEK_END));
}

RowFile::~RowFile() { ::close(descriptor_); }

void RowFile::require_untouched() const {
  require(::lseek(descriptor_, 0, SEEK_END) == static_cast<off_t>(size_), path_.string(),
          "another program changed it while the sweep ran");
}

RowFile::Place RowFile::append(std::string_view row) {
  require_untouched();
  const Place place{size_, row.size()};
  while (!row.empty()) {
    const ssize_t written = ::write(descriptor_, row.data(), row.size());
    if (written >= 0) {
      row.remove_prefix(static_cast<std::size_t>(written));
    } else if (const int error = errno; error != EINTR) {
      [[maybe_unused]] const int result = ::ftruncate(descriptor_, static_cast<off_t>(size_));
      refuse_row_file(path_, "write", error);
    }
  }
  size_ += place.size;
  return place;
}

std::string RowFile::read(Place place) const {
  require_untouched();
  std::string row(place.size, '\0');
  if (::pread(descriptor_, row.data(), row.size(), static_cast<off_t>(place.offset)) != std::ssize(row)) {
    refuse_row_file(path_, "read", errno);
  }
  return row;
}

}  // namespace systole::cli
