#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <systole/common/probe.hpp>
#include <systole/host/workload.hpp>
#include <vector>

#include "command_line.hpp"
#include "commands.hpp"

namespace systole::cli {

/// What `systole run` was asked, before any file is opened.
struct RunOptions {
  using Files = std::map<std::string, std::string>;  ///< Paths by buffer.

  std::optional<Workload> workload;
  std::vector<std::filesystem::path> workload_files;  ///< A trace, or a launch file and its kernels.
  WorkloadRequest request;                            ///< Without its inputs.
  std::string platform;
  std::vector<std::string> overrides;
  std::optional<std::uint64_t> cores;
  std::optional<std::string> slice;
  std::optional<std::string> placement;

  Files inputs;
  Files outputs;
  Files expected;
  std::optional<double> tolerance;
  std::uint64_t seed = 0;
  bool from_host = false;
  bool check = false;
  bool timing_only = false;
  bool race_check = false;
  bool race_check_asked = false;
  bool sampling = true;
  std::optional<Cycles> max_cycles;
  std::optional<std::uint16_t> gdb_port;

  std::optional<std::string> json;
  std::optional<std::string> csv;
  std::optional<std::string> save_launch;
  std::optional<std::string> html;
  std::optional<std::string> perfetto;
  std::optional<std::string> vcd;
  std::vector<std::string> trace_scopes;
  CycleWindow trace_window;
  bool trace_clock = false;
};

/// Every flag of `run`, with those of all its workloads.
std::vector<Flag> flags_of_run();

/// Nothing if the help was asked for, and has been printed.
std::optional<RunOptions> parse_run_options(Arguments arguments);

}  // namespace systole::cli
