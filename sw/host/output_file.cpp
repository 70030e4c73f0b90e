#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <optional>
#include <streambuf>
#include <system_error>
#include <systole/common/errors.hpp>
#include <systole/common/parsed_number.hpp>
#include <systole/host/output_file.hpp>
#include <vector>

namespace systole {
namespace {

namespace fs = std::filesystem;

/// Where a signal handler can read them. Any beyond these stay behind.
std::array<std::atomic<const char*>, 256> temporary_names{};

void swap_temporary_name(const char* from, const char* to) {
  for (std::atomic<const char*>& slot : temporary_names) {
    if (const char* expected = from; slot.compare_exchange_strong(expected, to)) {
      return;
    }
  }
}

/// Owns a descriptor and remembers the first write that failed. What is unflushed at the end is dropped.
class DescriptorBuffer : public std::streambuf {
 public:
  DescriptorBuffer() : buffer_(kSize) { setp(buffer_.data(), buffer_.data() + kSize); }
  DescriptorBuffer(const DescriptorBuffer&) = delete;
  DescriptorBuffer& operator=(const DescriptorBuffer&) = delete;
  ~DescriptorBuffer() override { close(); }

  /// False for the result of a failed open.
  bool adopt(int descriptor) {
    descriptor_ = descriptor;
    return descriptor >= 0;
  }
  void close() {
    if (descriptor_ >= 0) {
      ::close(descriptor_);
    }
    descriptor_ = -1;
  }
  int descriptor() const { return descriptor_; }
  int error() const { return error_; }

 protected:
  int sync() override {
    const std::string_view held{pbase(), pptr()};
    setp(pbase(), epptr());
    return write_all(held) ? 0 : -1;
  }

  int_type overflow(int_type c) override {
    if (sync() != 0) {
      return traits_type::eof();
    }
    return c == traits_type::eof() ? traits_type::not_eof(c) : sputc(traits_type::to_char_type(c));
  }

  std::streamsize xsputn(const char* text, std::streamsize count) override {
    if (count < static_cast<std::streamsize>(kSize)) {
      return std::streambuf::xsputn(text, count);
    }
    return sync() == 0 && write_all({text, static_cast<std::size_t>(count)}) ? count : 0;
  }

 private:
  static constexpr std::size_t kSize = 1U << 16U;

  bool write_all(std::string_view bytes) {
    while (!bytes.empty() && error_ == 0) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno == EAGAIN) {
        pollfd wanted{descriptor_, POLLOUT, 0};
        ::poll(&wanted, 1, -1);
      } else if (errno != EINTR) {
        error_ = errno;
      }
    }
    return error_ == 0;
  }

  std::vector<char> buffer_;
  int descriptor_ = -1;
  int error_ = 0;
};

/// N, if the path is this process's /dev/fd/N.
std::optional<int> descriptor_named(const fs::path& path) {
  std::error_code error;
  if (const auto number = parsed_number<int>(path.filename().string());
      number && fs::equivalent(path.parent_path(), "/dev/fd", error)) {
    return number;
  }
  return std::nullopt;
}

/// Absolute, and past any symbolic links, even one whose target does not exist yet.
fs::path target_of(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && !descriptor_named(target) && fs::is_symlink(target, error); ++links) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

}  // namespace

class OutputFile::State {
 public:
  explicit State(const fs::path& path) : path_(path), target_(target_of(path)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (!temporary_.empty()) {
      ::unlink(temporary_.c_str());
      forget_temporary_name();
    }
  }

  const fs::path& path() const { return path_; }
  std::ostream& stream() { return stream_; }

  void open() {
    if (path_.empty()) {
      throw InputError{"an output's path is empty; give a file name"};
    }
    struct stat old{};
    const bool exists = ::stat(path_.c_str(), &old) == 0;
    check(exists || errno == ENOENT);
    if (S_ISDIR(old.st_mode) || !target_.has_filename()) {
      fail("it names a directory; give a file name");
    }
    if (const std::optional<int> descriptor = descriptor_named(target_)) {
      share(*descriptor);
    } else if (exists && !S_ISREG(old.st_mode)) {
      check(buffer_.adopt(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY)));
    } else if (exists) {
      check_replaceable(old);
      open_replacement(old.st_mode & kPermissions);
      inherit(old);
    } else {
      open_replacement(kAllMayReadAndWrite);
    }
  }

  void finish() {
    if (buffer_.pubsync() != 0) {
      fail(std::generic_category().message(buffer_.error()));
    }
    if (!stream_) {
      fail("its contents could not be produced");
    }
    if (replaces_) {
      // Network file systems report a full disk only when a descriptor closes.
      const int copy = ::dup(buffer_.descriptor());
      check(copy >= 0 && ::close(copy) == 0);
    }
  }

  void commit() {
    finish();
    if (replaces_) {
      if (temporary_.empty() && !link_as(target_)) {
        check(errno == EEXIST);
        take_temporary_name([&](const fs::path& name) { return link_as(name); });
      }
      check(temporary_.empty() || std::rename(temporary_.c_str(), target_.c_str()) == 0);
      forget_temporary_name();
      replaces_ = false;
    }
    buffer_.close();
  }

 private:
  static constexpr mode_t kPermissions = 0777;
  static constexpr mode_t kAllMayReadAndWrite = 0666;
  static constexpr mode_t kAnyMayWrite = 0222;

  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError{fmt::format("{}: cannot write: {}", path_.string(), cause)};
  }

  void check(bool succeeded) const {
    if (!succeeded) {
      fail(std::generic_category().message(errno));
    }
  }

  /// Opening /dev/stdout anew would lose the place that the shell's descriptor has reached in a file.
  void share(int descriptor) {
    check(buffer_.adopt(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
    if ((::fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
      fail("it is open only for reading");
    }
  }

  /// A rename asks nothing of the old file, so its protection is honoured here, for root too.
  void check_replaceable(const struct stat& old) const {
    if ((old.st_mode & kAnyMayWrite) == 0) {
      fail("the file is read-only; make it writable or give another name");
    }
    check(::faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) == 0);
    struct stat folder{};
    check(::stat(target_.parent_path().c_str(), &folder) == 0);
    const uid_t user = ::geteuid();
    if ((folder.st_mode & S_ISVTX) != 0 && user != 0 && user != old.st_uid && user != folder.st_uid) {
      fail("in this folder only its owner may replace it; give another name");
    }
  }

  void open_replacement(mode_t mode) {
    const fs::path folder = target_.parent_path();
    if (std::error_code error; !fs::is_directory(folder, error)) {
      fail(fmt::format("the folder {} does not exist; create it first", folder.string()));
    }
    replaces_ = true;
#ifdef O_TMPFILE
    if (buffer_.adopt(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode)) &&
        ::access(own_link().c_str(), F_OK) == 0) {
      return;
    }
    buffer_.close();
#endif
    take_temporary_name([&](const fs::path& name) {
      return buffer_.adopt(::open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    });
  }

  /// Only root may give a file away, and some file systems have no permissions, so this does what it can.
  void inherit(const struct stat& old) const {
    if (::fchown(buffer_.descriptor(), old.st_uid, old.st_gid) != 0) {
      [[maybe_unused]] const int result = ::fchown(buffer_.descriptor(), ::geteuid(), old.st_gid);
    }
    ::fchmod(buffer_.descriptor(), old.st_mode & kPermissions);
  }

  std::string own_link() const { return fmt::format("/proc/self/fd/{}", buffer_.descriptor()); }

  bool link_as(const fs::path& name) const {
    return ::linkat(AT_FDCWD, own_link().c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  template <class Create>
  void take_temporary_name(const Create& create) {
    for (unsigned attempt = 0; temporary_.empty(); ++attempt) {
      // Listed before it exists, so that no signal comes in between. The name holds this process's id.
      temporary_ = target_.parent_path() / fmt::format(".systole-{}-{}.tmp", ::getpid(), attempt);
      swap_temporary_name(nullptr, temporary_.c_str());
      if (!create(temporary_)) {
        const int error = errno;
        forget_temporary_name();
        if (error != EEXIST) {
          fail(std::generic_category().message(error));
        }
      }
    }
  }

  void forget_temporary_name() {
    swap_temporary_name(temporary_.c_str(), nullptr);
    temporary_.clear();
  }

  fs::path path_;
  fs::path target_;
  fs::path temporary_;  ///< Empty while the new file has no name.
  bool replaces_ = false;
  DescriptorBuffer buffer_;
  std::ostream stream_{&buffer_};
};

OutputFile::OutputFile(const fs::path& path) : state_(std::make_unique<State>(path)) { state_->open(); }
OutputFile::OutputFile(OutputFile&&) noexcept = default;
OutputFile& OutputFile::operator=(OutputFile&&) noexcept = default;
OutputFile::~OutputFile() = default;

const fs::path& OutputFile::path() const { return state_->path(); }
std::ostream& OutputFile::stream() { return state_->stream(); }
void OutputFile::finish() { state_->finish(); }
void OutputFile::commit() { state_->commit(); }

void remove_temporary_outputs() noexcept {
  for (const std::atomic<const char*>& slot : temporary_names) {
    if (const char* name = slot.load()) {
      ::unlink(name);
    }
  }
}

bool names_descriptor(const fs::path& path) { return descriptor_named(target_of(path)).has_value(); }

bool same_regular_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::exists(a, error) || fs::exists(b, error)) {
    return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  }
  const fs::path first = fs::weakly_canonical(target_of(a), error);
  return !first.empty() && first == fs::weakly_canonical(target_of(b), error);
}

}  // namespace systole
