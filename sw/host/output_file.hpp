#pragma once

#include <filesystem>
#include <memory>
#include <ostream>

namespace systole {

/// A file that is replaced whole or not at all: until commit(), nothing at its path changes. Devices and pipes are
/// written directly. Errors are InputErrors that name the path and the cause.
class OutputFile {
 public:
  /// Checks at once that the path can be written.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(OutputFile&&) noexcept;
  OutputFile& operator=(OutputFile&&) noexcept;
  ~OutputFile();

  const std::filesystem::path& path() const;

  /// Buffered. It stays where it is when the OutputFile moves.
  std::ostream& stream();

  /// Flushes, and reports any write that failed. Finish all of a run's files before committing the first.
  void finish();

  /// Finishes if need be, and puts the file in place.
  void commit();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// For a signal handler, on the way out: removes the temporary files that some file systems need.
void remove_temporary_outputs() noexcept;

/// Whether the path leads to something that this process has open, as /dev/stdout does.
bool names_descriptor(const std::filesystem::path& path);

/// Whether two paths name one regular file, which need not exist yet. False for devices and pipes.
bool same_regular_file(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace systole
