#pragma once

#include <filesystem>
#include <list>
#include <map>
#include <string>
#include <systole/host/job.hpp>
#include <systole/host/launch/launch_writer.hpp>
#include <systole/host/npy.hpp>
#include <systole/host/output_file.hpp>
#include <vector>

#include "run_options.hpp"

namespace systole::cli {

/// The files of one run. All are checked before the work starts, and no output is replaced until all have been written.
class RunFiles {
 public:
  /// Opens the inputs, and tells the request their shapes.
  explicit RunFiles(RunOptions& options);

  /// Checks the names of buffers, reads what is expected, and opens the outputs.
  void prepare(const Job& job);

  /// Writes all of it but its inputs, for which it opens files. The folder is made if need be.
  void save_launch(const std::filesystem::path& folder, const SavedLaunch& launch);

  /// From its file, or else seeded random.
  Tensor input(const Buffer& buffer);

  const Tensors& expected() const { return expected_; }

  /// Null for those that were not asked for.
  std::ostream* output(const std::string& buffer);
  std::ostream* saved_input(const std::string& buffer);
  std::ostream* json() { return stream_of(json_); }
  std::ostream* csv() { return stream_of(csv_); }
  std::ostream* html() { return stream_of(html_); }
  std::ostream* perfetto() { return stream_of(perfetto_); }
  std::ostream* vcd() { return stream_of(vcd_); }
  std::ostream* gtkwave_layout() { return stream_of(layout_); }

  /// Leaves the buffers' files as they were, since the program never finished.
  void abandon_buffers();

  void finish();
  void commit();

 private:
  /// Removes those that are still empty in the end.
  struct NewFolders {
    std::vector<std::filesystem::path> innermost_first;

    ~NewFolders();
  };

  static std::ostream* stream_of(OutputFile* file) { return file == nullptr ? nullptr : &file->stream(); }
  OutputFile* open(const std::filesystem::path& path, bool holds_buffer);

  const RunOptions& options_;
  NewFolders folders_;
  std::map<std::string, NpyReader> inputs_;
  Tensors expected_;
  std::list<OutputFile> files_;
  std::map<std::string, OutputFile*> outputs_;
  std::map<std::string, OutputFile*> saved_inputs_;
  OutputFile* json_ = nullptr;
  OutputFile* csv_ = nullptr;
  OutputFile* html_ = nullptr;
  OutputFile* perfetto_ = nullptr;
  OutputFile* vcd_ = nullptr;
  OutputFile* layout_ = nullptr;
};

}  // namespace systole::cli
