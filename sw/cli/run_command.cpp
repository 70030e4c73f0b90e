#include <fmt/core.h>

#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/cost/area.hpp>
#include <systole/cost/energy.hpp>
#include <systole/host/host_staging.hpp>
#include <systole/report/csv_text.hpp>
#include <systole/report/json_report.hpp>
#include <systole/report/text_report.hpp>
#include <systole/vcd/gtkwave_layout.hpp>

#include "cc_cuda.hpp"
#include "commands.hpp"
#include "debugger.hpp"
#include "installation.hpp"
#include "launcher.hpp"
#include "progress.hpp"
#include "run_buffers.hpp"
#include "run_files.hpp"
#include "run_options.hpp"
#include "run_watch.hpp"
#include "simulation.hpp"
#include "slice_run.hpp"

namespace systole::cli {
namespace {

/// More than a waveform viewer opens.
constexpr double kMostTracedPes = 1U << 20U;

/// Applies the options that concern only some kinds of platform, or refuses them.
PlatformConfig config_for(const Description& description, const RunOptions& options) {
  PlatformConfig config = platform_config(description, options.cores);
  auto* gpu = std::get_if<GpuConfig>(&config);
  if (gpu == nullptr) {
    require(!options.save_launch, "--save-launch", "only a GPU's workloads can be saved; try -p h100");
    return config;
  }
  require(!options.gdb_port, "--gdb", "GDB debugs a TPU's firmware, and cannot follow PTX; a kernel's printf works");
  require(!options.race_check_asked, "--race-check", "races are found only among a TPU's units; drop this option");
  gpu->sampling = gpu->sampling && options.sampling;
  return config;
}

/// One run, from its options to its files.
class Run {
 public:
  explicit Run(RunOptions options)
      : options_(std::move(options)),
        description_(load_platform(options_.platform, options_.overrides)),
        config_(config_for(description_, options_)),
        slice_(choose_slice(options_, config_)),
        files_(options_),
        job_(options_.workload->plan(options_.request, config_)) {}

  ExitStatus execute() {
    keep_values_that_steer();
    if (options_.from_host) {
      stage_on_host(job_, config_);
    }
    const auto* gpu = std::get_if<GpuConfig>(&config_);
    const BoundLaunch bound =
        gpu != nullptr ? bind_launch(job_, *gpu, {data_directory(), compile_launched_cuda}) : BoundLaunch{};
    RunBuffers buffers(options_, job_, files_);
    buffers.require_host_memory();
    if (options_.save_launch) {
      files_.save_launch(*options_.save_launch, to_launch_file(job_, bound, !options_.timing_only));
    }
    files_.prepare(job_);
    FirmwareConsole console(progress_);
    Simulation simulation(config_, slice_, job_, !options_.timing_only, console);
    if (gpu == nullptr && checks_races(options_, job_)) {
      simulation.detect_races();
    }
    const std::unique_ptr<Launcher> launcher = gpu != nullptr ? gpu_launcher(simulation, *gpu, job_, bound, console)
                                                              : serial_launcher(simulation, config_, job_);
    std::optional<SliceWatch> slice_watch;
    if (slice_) {
      slice_watch.emplace(*slice_, simulation.units());
    }
    start_trace(simulation);
    RunWatch watch(simulation, config_, job_, options_, files_);
    buffers.upload(simulation.host());
    const Simulation::Outcome outcome = simulate(simulation, *launcher, console);
    finish_trace(outcome.cycles);

    RunRecord record = record_of(outcome, simulation.records(outcome.cycles));
    launcher->complete(record);
    if (slice_watch) {
      slice_watch->complete(record, config_, job_);
    }
    watch.complete(record);
    if (outcome.failures.empty()) {
      buffers.download(simulation.host());
      if (buffers.has_checks()) {
        progress_.show("checking the results");
        buffers.verify(record);
      }
    } else {
      files_.abandon_buffers();
    }
    publish(record, watch);
    return record.failures.empty() ? ExitStatus::kDone : ExitStatus::kProgramFailed;
  }

 private:
  void keep_values_that_steer() {
    if (options_.timing_only && job_.steered_by_floats) {
      options_.timing_only = false;
      job_.notes.push_back(fmt::format(
          "values are computed despite --timing-only: an address or a branch of step {} depends on floats or products",
          in_quotes(*job_.steered_by_floats)));
    }
  }

  Simulation::Outcome simulate(Simulation& simulation, Launcher& launcher, FirmwareConsole& console) {
    std::optional<Debugger> debugger;
    if (options_.gdb_port) {
      in_context("--gdb", [&] {
        debugger.emplace(simulation.units(), *options_.gdb_port, [&] { simulation.stop({"GDB killed the program"}); });
      });
    }
    Simulation::Outcome outcome = launcher.run(options_.max_cycles, [&] {
      show_progress(simulation, launcher);
      if (debugger) {
        debugger->poll();
      }
    });
    console.flush();
    if (debugger) {
      debugger->finish(outcome.failures);
    }
    return outcome;
  }

  void start_trace(Simulation& simulation) {
    if (files_.vcd() == nullptr) {
      return;
    }
    const bool pe = pe_count(config_) > 0 && mxu_of(config_).array.fidelity == Fidelity::kPe;
    if (pe && !options_.timing_only && pe_count(config_) > kMostTracedPes) {
      throw InputError(
          fmt::format("--vcd at pe fidelity allows {} PEs, and this platform has {}; use mxu.fidelity=tile",
                      kMostTracedPes, pe_count(config_)));
    }
    traced_ = in_context("--trace-scope", [&] { return select_probes(simulation.probes(), options_.trace_scopes); });
    trace_config_ = {clock_of(config_), options_.trace_window, options_.trace_clock || pe};
    vcd_.emplace(*files_.vcd(), trace_config_, traced_, [&simulation] { return simulation.now(); });
  }

  void finish_trace(Cycles end) {
    if (vcd_) {
      vcd_->finish(end);
    }
    if (std::ostream* layout = files_.gtkwave_layout()) {
      write_gtkwave_layout(*layout, std::filesystem::path(*options_.vcd).filename().string(), trace_config_, traced_,
                           end);
    }
    if (options_.trace_window.from >= std::max(end, 1_cycles)) {
      progress_.clear();
      std::cerr << fmt::format("systole: warning: --trace-window starts at cycle {}, but the run took {}\n",
                               options_.trace_window.from.count(), end.count());
    }
  }

  void show_progress(const Simulation& simulation, const Launcher& launcher) {
    for (const std::ostream* trace : {files_.vcd(), files_.perfetto()}) {
      if (trace != nullptr && !*trace) {
        files_.finish();  // Says why the trace cannot be written, now rather than after the run.
      }
    }
    if (progress_.wanted()) {
      const std::string more = launcher.progress();
      progress_.show(fmt::format("cycle {}{}{}", simulation.now().count(), more.empty() ? "" : ", ", more));
    }
  }

  RunRecord record_of(const Simulation::Outcome& outcome, std::vector<UnitRecord> units) const {
    RunRecord record;
    record.platform = description_.name;
    record.settings.emplace_back("kind", description_.kind);
    for (const Description::Entry& entry : description_.entries) {
      record.settings.emplace_back(entry.key, entry.scalar());
      record.sources.emplace_back(entry.key, RunRecord::Source{std::string(name_of(entry.mark)), entry.note});
    }
    record.clock = clock_of(config_);
    record.peak_flops = nominal_peak(config_, job_.flop_type);
    record.workload = job_.name;
    record.summary = job_.summary;
    record.notes = job_.notes;
    record.values = !options_.timing_only;
    record.cycles = outcome.cycles;
    record.units = std::move(units);
    record.failures = outcome.failures;
    return record;
  }

  void publish(RunRecord& record, const RunWatch& watch) {
    const unsigned chips = record.slice ? record.slice->chips : 1;
    record.energy = estimate_energy(description_, record.units, record.cycles, chips);
    record.area = estimate_area(description_, chips);
    if (job_.figures && record.failures.empty()) {
      const double seconds = record.cycles.real() / record.clock.real();
      for (const auto& [key, value, text] : job_.figures(seconds, seconds * record.peak_flops)) {
        record.figures.push_back({key, value, text});
      }
    }
    record.host_seconds = progress_.seconds();
    progress_.clear();
    if (std::ostream* json = files_.json()) {
      write_json_report(*json, record);
    }
    if (std::ostream* csv = files_.csv()) {
      write_steps_csv(*csv, record);
    }
    watch.write_page(record);
    files_.finish();
    files_.commit();
    if (options_.json == "-") {
      write_json_report(std::cout, record);
    } else {
      write_text_report(std::cout, record);
    }
    std::cout.flush();
    for (std::size_t i = 0; i < record.failures.size(); ++i) {
      std::cerr << (i == 0 ? "systole: " : "  ") << record.failures[i] << '\n';
    }
  }

  Progress progress_;
  RunOptions options_;
  Description description_;
  PlatformConfig config_;
  std::optional<Slice> slice_;
  RunFiles files_;
  Job job_;
  std::vector<TracedProbe> traced_;
  VcdWriter::Config trace_config_;
  std::optional<VcdWriter> vcd_;
};

}  // namespace

ExitStatus run_command(Arguments arguments) {
  std::optional<RunOptions> options = parse_run_options(arguments);
  return options ? Run(std::move(*options)).execute() : ExitStatus::kDone;
}

}  // namespace systole::cli
