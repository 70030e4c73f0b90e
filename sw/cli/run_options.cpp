#include "run_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/compiler/compile.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>

#include "command_line.hpp"
#include "file_workloads.hpp"

namespace systole::cli {
namespace {

std::vector<Flag> run_flags() {
  return {
      {"platform", "NAME|FILE", "a preset (default tpu-v5e), a YAML description or SCALE-Sim's .cfg", false, 'p'},
      {"set", "KEY=VALUE", "override one setting, like mxu.rows=64 or clock=1GHz", true},
      {"slice", "SHAPE", "how many chips, in what shape, like 8, 2x2, 4x4x4 or 4x4x8-twisted"},
      {"placement", "CHIPS", "each rank's chip, like 0,2,1,3; or reversed, or random (by --seed)"},
      {"cores", "N", "use only N TensorCores of each chip"},
      {"from-host", "", "inputs start in the host's memory and outputs end there, across PCIe"},
      {"kernel", "NAME", "which of the workload's kernels; the default is the fastest"},
      {"in", "NAME=FILE.npy", "fill a buffer; other inputs are random", true},
      {"out", "NAME=FILE.npy", "save a buffer", true},
      {"seed", "N", "for the random inputs (default 0)"},
      {"check", "", "compare the results with an f64 reference"},
      {"expect", "NAME=FILE.npy", "compare a buffer with a file", true},
      {"tolerance", "X", "for --expect, as a share of the largest expected magnitude"},
      {"timing-only", "", "the same cycles, with no values"},
      {"no-sampling", "", "on a GPU, simulate all of a long timing-only run"},
      {"save-launch", "FOLDER", "also write a GPU's workload there, as a launch file with its PTX and inputs"},
      {"race-check", "", "look for races in a timing-only run too"},
      {"no-race-check", "", "do not look for races"},
      {"max-cycles", "N", "stop after N cycles, and never for a seemingly endless loop"},
      {"gdb", "PORT", "wait for GDB on this port of 127.0.0.1; 0 picks a free one"},
      {"json", "FILE", "write the report; - sends it to stdout in place of the text"},
      {"csv", "FILE", "write a table with one row for each step"},
      {"html", "FILE", "write the report as a page, with charts and a timeline"},
      {"perfetto", "FILE", "write a timeline in the Trace Event format, for ui.perfetto.dev"},
      {"vcd", "FILE", "write waveforms, and a GTKWave save file beside them"},
      {"trace-scope", "GLOB", "trace only these modules or signals", true},
      {"trace-window", "FROM:TO", "trace only from cycle FROM up to, but not including, TO"},
      {"trace-clock", "", "show the clock in the waveforms, as pe fidelity does"},
  };
}

std::vector<Flag> flags_of(const std::vector<Workload::Option>& options) {
  std::vector<Flag> flags;
  flags.reserve(options.size());
  for (const Workload::Option& option : options) {
    flags.push_back({std::string(option.name), std::string(option.value_name), std::string(option.about)});
  }
  return flags;
}

/// Those of `run` and of every workload, since the workload's name may come after them.
std::vector<Flag> all_flags() {
  std::vector<Flag> flags = run_flags();
  const auto add = [&flags](const auto& workload) {
    for (const Flag& flag : flags_of(workload.options)) {
      if (std::ranges::count(flags, flag.name, &Flag::name) == 0) {
        flags.push_back(flag);
      }
    }
  };
  std::ranges::for_each(builtin_workloads(), add);
  std::ranges::for_each(file_workloads(), add);
  return flags;
}

void print_help() {
  std::cout << "systole run WORKLOAD [options]\n\n" << help_for(run_flags());
  for (const FileWorkload& kind : file_workloads()) {
    std::cout << fmt::format("\nFILE{}: {}, which {}\n", kind.suffixes.front(), kind.noun, kind.about)
              << (kind.options.empty() ? "" : help_for(flags_of(kind.options)));
  }
  for (const Workload& workload : builtin_workloads()) {
    std::cout << fmt::format("\n{}: {}; --kernel {}\n", workload.name, workload.about, list_of(workload.kernels))
              << help_for(flags_of(workload.options));
  }
}

const Workload& find_workload(const CommandLine& line) {
  std::vector<std::string> names;
  for (const Workload& workload : builtin_workloads()) {
    if (!line.operands().empty() && line.operands().front() == workload.name) {
      return workload;
    }
    names.emplace_back(workload.name);
  }
  for (const FileWorkload& kind : file_workloads()) {
    names.push_back(fmt::format("{} (FILE{})", kind.noun, kind.suffixes.front()));
  }
  if (line.operands().empty()) {
    throw InputError(fmt::format("run needs a workload: {}", list_of(names)));
  }
  const std::string& name = line.operands().front();
  throw InputError(
      fmt::format("unknown workload {} (try {}){}", in_quotes(name), list_of(names), did_you_mean(name, names)));
}

WorkloadRequest request_of(const CommandLine& line, const Workload& workload) {
  WorkloadRequest request;
  const std::vector<Flag> own = flags_of(workload.options);
  const std::vector<Flag> all = all_flags();
  for (const Flag& flag : std::span(all).subspan(run_flags().size())) {
    if (const auto value = line.value(flag.name)) {
      if (std::ranges::count(own, flag.name, &Flag::name) == 0) {
        throw InputError(fmt::format("--{} is not an option of {}; --help lists them", flag.name, workload.name));
      }
      request.options[flag.name] = *value;
    }
  }
  request.kernel = line.value("kernel").value_or("");
  if (line.has("kernel") && workload.kernels.empty()) {
    throw InputError(fmt::format("--kernel: {} has none to choose among; drop this option", workload.name));
  }
  if (line.value("kernel") && std::ranges::count(workload.kernels, request.kernel) == 0) {
    throw InputError(fmt::format("--kernel: {} has no kernel {} (try {}){}", workload.name, in_quotes(request.kernel),
                                 list_of(workload.kernels), did_you_mean(request.kernel, workload.kernels)));
  }
  return request;
}

RunOptions::Files files_of(const CommandLine& line, std::string_view flag) {
  RunOptions::Files files;
  for (const std::string& value : line.values(flag)) {
    const std::size_t equals = value.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == value.size()) {
      throw InputError(
          fmt::format("--{} {}: write it as NAME=FILE.npy, where NAME is a buffer", flag, in_quotes(value)));
    }
    if (!files.emplace(value.substr(0, equals), value.substr(equals + 1)).second) {
      throw InputError(fmt::format("--{} names {} twice; keep one", flag, in_quotes(value.substr(0, equals))));
    }
  }
  return files;
}

CycleWindow parse_window(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) {
    throw InputError(in_quotes(text) + " is not FROM:TO, in cycles, like 1000:2000");
  }
  const CycleWindow window{colon == 0 ? Cycles{} : Cycles{parse_count(text.substr(0, colon))},
                           colon + 1 == text.size() ? Cycles::max() : Cycles{parse_count(text.substr(colon + 1))}};
  if (window.from >= window.to) {
    throw InputError(in_quotes(text) + " holds no cycle; FROM must be less than TO");
  }
  return window;
}

std::uint16_t parse_port(const std::string& text) {
  const std::uint64_t port = parse_count(text);
  require(port <= UINT16_MAX, in_quotes(text), "a port is from 0 to 65535");
  return static_cast<std::uint16_t>(port);
}

template <class Parse>
auto parsed(const CommandLine& line, const std::string& flag, Parse parse) {
  const auto text = line.value(flag);
  return text ? std::optional(in_context("--" + flag, [&] { return parse(*text); })) : std::nullopt;
}

void refuse_contradictions(const CommandLine& line) {
  for (const char* flag : {"out", "check", "expect"}) {
    if (line.has("timing-only") && line.has(flag)) {
      throw InputError(fmt::format("--timing-only computes no values, so it cannot go with --{}; drop one", flag));
    }
  }
  for (const auto& [flag, needed] :
       {std::pair{"trace-clock", "vcd"}, {"tolerance", "expect"}, {"placement", "slice"}, {"shard", "slice"}}) {
    if (line.has(flag) && !line.has(needed)) {
      throw InputError(fmt::format("--{} does nothing without --{}", flag, needed));
    }
  }
  const bool traced = line.has("vcd") || line.has("perfetto") || line.has("html");
  for (const char* flag : {"trace-scope", "trace-window"}) {
    if (line.has(flag) && !traced) {
      throw InputError(fmt::format("--{} does nothing without --vcd, --perfetto or --html", flag));
    }
  }
  if (line.has("race-check") && line.has("no-race-check")) {
    throw InputError("--race-check and --no-race-check contradict each other; drop one");
  }
  for (const char* flag : {"vcd", "perfetto", "html"}) {
    if (line.value(flag) == "-") {
      throw InputError(fmt::format("--{} needs a file's name; only --json can go to stdout", flag));
    }
  }
}

}  // namespace

std::vector<Flag> flags_of_run() { return all_flags(); }

std::optional<RunOptions> parse_run_options(Arguments arguments) {
  const CommandLine line(arguments, all_flags());
  if (line.has("help")) {
    print_help();
    return std::nullopt;
  }
  RunOptions options;
  options.inputs = files_of(line, "in");
  if (const FileWorkload* kind = line.operands().empty() ? nullptr : file_workload_for(line.operands().front())) {
    kind->use(line, options);
  } else {
    options.workload = find_workload(line);
  }
  line.allow_operands(1);
  refuse_contradictions(line);
  options.request = request_of(line, *options.workload);
  options.platform = line.value("platform").value_or("tpu-v5e");
  options.overrides = line.values("set");
  options.cores = parsed(line, "cores", parse_count);
  options.slice = line.value("slice");
  options.placement = line.value("placement");
  options.outputs = files_of(line, "out");
  options.expected = files_of(line, "expect");
  options.tolerance = parsed(line, "tolerance", parse_ratio);
  options.seed = parsed(line, "seed", parse_count).value_or(0);
  options.request.seed = options.seed;
  options.from_host = line.has("from-host");
  options.check = line.has("check");
  options.timing_only = options.timing_only || line.has("timing-only");
  options.race_check = line.has("race-check") || !(options.timing_only || line.has("no-race-check"));
  options.race_check_asked = line.has("race-check");
  options.sampling = !line.has("no-sampling");
  options.save_launch = line.value("save-launch");
  options.max_cycles = parsed(line, "max-cycles", [](std::string_view text) { return Cycles{parse_count(text)}; });
  if (options.max_cycles == Cycles{}) {
    throw InputError("--max-cycles is 0; it must be at least 1");
  }
  options.gdb_port = parsed(line, "gdb", parse_port);
  options.json = line.value("json");
  if (options.json == "-" && options.request.has(compiler::kDumpPlan)) {
    options.request.options[std::string(compiler::kDumpPlan)] = compiler::kToStderr;
  }
  options.csv = line.value("csv");
  require(options.csv != "-", "--csv", "it needs a file's name; only --json can go to stdout");
  options.html = line.value("html");
  options.perfetto = line.value("perfetto");
  options.vcd = line.value("vcd");
  options.trace_scopes = line.values("trace-scope");
  options.trace_window = parsed(line, "trace-window", parse_window).value_or(CycleWindow{});
  options.trace_clock = line.has("trace-clock");
  return options;
}

}  // namespace systole::cli
