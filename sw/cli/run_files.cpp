#include "run_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/comparison.hpp>
#include <systole/host/random_tensor.hpp>

#include "signals.hpp"

namespace systole::cli {
namespace {

void require_names(std::string_view flag, const RunOptions::Files& files, const std::vector<std::string>& names) {
  for (const auto& [name, path] : files) {
    if (std::ranges::count(names, name) == 0) {
      throw InputError(fmt::format("--{} {}={}: {} is not a buffer that it can name (try {}){}", flag, name, path,
                                   in_quotes(name), list_of(names), did_you_mean(name, names)));
    }
  }
}

}  // namespace

RunFiles::RunFiles(RunOptions& options) : options_(options) {
  require_names("in", options.inputs, options.workload->inputs);
  for (const auto& [name, path] : options.inputs) {
    NpyReader& reader = inputs_.emplace(name, NpyReader(path)).first->second;
    options.request.inputs[name] = {path, reader.type(), reader.shape(),
                                    [&reader](DataType type) { return reader.read(type); }, reader.changes_width()};
  }
}

void RunFiles::prepare(const Job& job) {
  std::vector<std::string> names(job.buffers.size());
  std::ranges::transform(job.buffers, names.begin(), &Buffer::name);
  require_names("out", options_.outputs, names);
  require_names("expect", options_.expected, names);
  for (const auto& [name, path] : options_.outputs) {
    outputs_[name] = open(path, true);
  }
  if (options_.json && *options_.json != "-") {
    json_ = open(*options_.json, false);
  }
  if (options_.csv) {
    csv_ = open(*options_.csv, false);
  }
  if (options_.html) {
    html_ = open(*options_.html, false);
  }
  if (options_.perfetto) {
    perfetto_ = open(*options_.perfetto, false);
  }
  if (options_.vcd) {
    const std::filesystem::path path = *options_.vcd;
    vcd_ = open(path, false);
    if (same_regular_file(path, path)) {  // A device or a pipe has nothing beside it.
      layout_ = open((path.extension() == ".vcd" ? path.parent_path() / path.stem() : path).string() + ".gtkw", false);
    }
  }
  for (const auto& [name, path] : options_.expected) {
    const Buffer& buffer = *std::ranges::find(job.buffers, name, &Buffer::name);
    NpyReader reader(path);
    if (reader.shape() != buffer.whole_shape()) {
      throw InputError(fmt::format("{}: the shape is {}, but {} is {}", path, to_text(reader.shape()), name,
                                   to_text(buffer.whole_shape())));
    }
    expected_[name] = reader.read(comparison_type(buffer.type));
  }
}

RunFiles::NewFolders::~NewFolders() {
  for (const std::filesystem::path& folder : innermost_first) {
    std::error_code not_empty;
    std::filesystem::remove(folder, not_empty);
  }
}

void RunFiles::save_launch(const std::filesystem::path& folder, const SavedLaunch& launch) {
  namespace fs = std::filesystem;
  std::error_code error;
  for (fs::path path = folder; fs::symlink_status(path, error).type() == fs::file_type::not_found && !path.empty();
       path = path.parent_path()) {
    folders_.innermost_first.push_back(path);
  }
  fs::create_directories(folder, error);
  require(!error, "--save-launch " + in_quotes(folder.string()), "cannot make that folder: " + error.message());
  open(folder / "launch.yaml", false)->stream() << launch.yaml;
  for (const auto& [name, text] : launch.kernels) {
    open(folder / name, false)->stream() << text;
  }
  for (const auto& [buffer, name] : launch.files) {
    saved_inputs_[buffer] = open(folder / name, false);
  }
}

OutputFile* RunFiles::open(const std::filesystem::path& path, bool holds_buffer) {
  std::vector<std::filesystem::path> taken = options_.workload_files;
  for (const OutputFile& file : files_) {
    taken.push_back(file.path());
  }
  // A buffer may be saved over an input, to update it in place. Anything else over a file in use is a slip.
  for (const auto* files : {&options_.inputs, &options_.expected}) {
    for (const auto& [name, input] : *files) {
      if (!holds_buffer || files == &options_.expected) {
        taken.emplace_back(input);
      }
    }
  }
  if (std::error_code unknown; std::filesystem::exists(options_.platform, unknown)) {
    taken.emplace_back(options_.platform);
  }
  if (std::ranges::any_of(taken, [&](const auto& other) { return same_regular_file(path, other); })) {
    throw InputError(fmt::format("{}: this run already reads or writes that file; choose another name", path.string()));
  }
  return &files_.emplace_back(path);
}

Tensor RunFiles::input(const Buffer& buffer) {
  const auto file = inputs_.find(buffer.name);
  if (file == inputs_.end()) {
    return random_tensor(buffer, options_.seed);
  }
  try {
    return file->second.read(buffer.type);
  } catch (const InputError& error) {
    const bool narrowed = file->second.type() != buffer.type && buffer.type != DataType::kF32;
    const char* advice =
        options_.workload_files.empty() ? "; --dtype chooses the type" : "; its dtype chooses the type";
    throw InputError(fmt::format("{}{}", error.what(), narrowed ? advice : ""));
  }
}

std::ostream* RunFiles::output(const std::string& buffer) {
  const auto found = outputs_.find(buffer);
  return found == outputs_.end() ? nullptr : stream_of(found->second);
}

std::ostream* RunFiles::saved_input(const std::string& buffer) {
  const auto found = saved_inputs_.find(buffer);
  return found == saved_inputs_.end() ? nullptr : stream_of(found->second);
}

void RunFiles::abandon_buffers() {
  for (const auto& entry : outputs_) {
    files_.remove_if([&](const OutputFile& file) { return &file == entry.second; });
  }
  outputs_.clear();
}

void RunFiles::finish() { std::ranges::for_each(files_, &OutputFile::finish); }

void RunFiles::commit() {
  const HeldSignals all_or_none;
  std::ranges::for_each(files_, &OutputFile::commit);
}

}  // namespace systole::cli
