#include "file_workloads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/layers/table_workload.hpp>
#include <systole/compiler/llm/model_workload.hpp>
#include <systole/compiler/stablehlo/module_workload.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/launch_workload.hpp>
#include <systole/host/trace/trace_workload.hpp>

#include "warnings.hpp"

namespace systole::cli {
namespace {

void use_trace(const CommandLine& line, RunOptions& options) {
  for (const std::string flag : {"in", "out", "expect", "check", "from-host", "gdb"}) {
    require(!line.has(flag), "--" + flag, "a trace has no values and no firmware; drop this option");
  }
  options.workload = trace_workload(line.operands().front());
  options.workload_files = {line.operands().front()};
}

void use_launch_file(const CommandLine& line, RunOptions& options) {
  require(!line.has("check"), "--check", "only built-in workloads have a reference; use --expect NAME=FILE.npy");
  const LaunchFile launch = read_launch_file(line.operands().front());
  options.workload = launch_workload(launch);
  options.workload_files = launch.kernels();
  options.workload_files.push_back(launch.path);
  for (const LaunchFile::BufferEntry& buffer : launch.buffers) {
    if (buffer.file && options.inputs.emplace(buffer.name, buffer.file->string()).second) {
      std::error_code unknown;
      require(
          std::filesystem::exists(*buffer.file, unknown), buffer.origin,
          fmt::format("there is no file {}; paths are relative to the launch file", in_quotes(buffer.file->string())));
    }
  }
}

/// For a file that gives only sizes.
void use_sizes(const CommandLine& line, RunOptions& options, Workload workload) {
  for (const std::string flag : {"in", "out", "expect", "check"}) {
    require(!line.has(flag), "--" + flag,
            fmt::format("{} has no values, and its run is timing only; drop this option", workload.name));
  }
  options.workload = std::move(workload);
  options.workload_files = {line.operands().front()};
  options.timing_only = true;
}

void use_model_config(const CommandLine& line, RunOptions& options) {
  use_sizes(line, options, compiler::llm::model_workload(line.operands().front()));
}

void use_layer_table(const CommandLine& line, RunOptions& options) {
  compiler::LayerTable table = compiler::read_layer_table(line.operands().front());
  warn_once(table.warnings);
  use_sizes(line, options, compiler::table_workload(std::move(table)));
}

void use_module(const CommandLine& line, RunOptions& options) {
  require(!line.has("check"), "--check", "only built-in workloads have a reference; use --expect NAME=FILE.npy");
  options.workload = compiler::stablehlo::module_workload(line.operands().front());
  options.workload_files = {line.operands().front()};
}

}  // namespace

std::span<const FileWorkload> file_workloads() {
  static const std::vector<FileWorkload> kinds{
      {{".yaml", ".yml"}, "a launch file", "runs your own kernel: a RISC-V .elf, or PTX on a GPU", {}, use_launch_file},
      {{".mlir"}, "a StableHLO module", "takes arg0... and gives result0...", compiler::compile_options(), use_module},
      {{".json"},
       "a language model",
       "is a Hugging Face config.json; timing only",
       compiler::llm::model_options(),
       use_model_config,
       compiler::llm::model_figure_keys()},
      {{".csv", ".tsv"},
       "a layer table",
       "is SCALE-Sim's topology; timing only",
       compiler::table_options(),
       use_layer_table},
      {{".trace"}, "a memory trace", "lists reads and writes for one memory", {}, use_trace},
  };
  return kinds;
}

const FileWorkload* file_workload_for(std::string_view name) {
  const std::string suffix = lower_case(std::filesystem::path(name).extension().string());
  for (const FileWorkload& kind : file_workloads()) {
    if (std::ranges::count(kind.suffixes, suffix) > 0) {
      return &kind;
    }
  }
  return nullptr;
}

}  // namespace systole::cli
