#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/comparison.hpp>
#include <systole/host/host_staging.hpp>
#include <systole/numerics/passes.hpp>
#include <systole/report/json_report.hpp>
#include <systole/report/text_report.hpp>
#include <systole/vcd/gtkwave_layout.hpp>

#include "commands.hpp"
#include "debugger.hpp"
#include "installation.hpp"
#include "progress.hpp"
#include "run_files.hpp"
#include "run_options.hpp"
#include "simulation.hpp"

namespace systole::cli {
namespace {

/// More than a waveform viewer opens.
constexpr double kMostTracedPes = 1U << 20U;

/// Integer buffers up to this size, such as flags and counters, keep their zeros in a timing-only run.
constexpr Bytes kLargestRealZeros = 64_KiB;

double host_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return std::min(static_cast<double>(limit.rlim_cur),
                  static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)));
}

/// Refuses at once what the operating system would otherwise end by killing the process.
void require_host_memory(const Job& job, bool check) {
  double needed = 0;
  double largest = 0;
  for (const Buffer& buffer : job.buffers) {
    // Only the references of matrix products hold whole tensors in f64.
    const double reference =
        buffer.size().real() + (job.flops > 0 ? 8 * static_cast<double>(element_count(buffer.shape)) : 0);
    needed += buffer.size().real() * (buffer.host_address ? 2 : 1) + (check ? reference : 0);
    largest = std::max(largest, buffer.size().real());
  }
  if (needed + largest > host_memory()) {
    throw InputError(
        fmt::format("the values need about {} of the host's memory, which has {}; use smaller sizes, or "
                    "--timing-only, which stores no tensors",
                    approximate_size(needed + largest), approximate_size(host_memory())));
  }
}

/// One run, from its options to its files.
class Run {
 public:
  explicit Run(RunOptions options)
      : options_(std::move(options)),
        description_(load_platform(options_.platform, options_.overrides)),
        config_(platform_config(description_, options_.cores)),
        files_(options_),
        job_(options_.workload->plan(options_.request, config_)) {}

  ExitStatus execute() {
    if (options_.from_host) {
      stage_on_host(job_, config_);
    }
    if (!options_.timing_only) {
      require_host_memory(job_, options_.check);
    }
    files_.prepare(job_);
    FirmwareConsole console(progress_);
    Simulation simulation(config_, job_, !options_.timing_only, console);
    if (options_.race_check) {
      simulation.detect_races();
    }
    start_trace(simulation);
    upload(simulation.host());
    const Simulation::Outcome outcome = simulate(simulation, console);
    finish_trace(outcome.cycles);

    RunRecord record = record_of(outcome, simulation.records(outcome.cycles));
    if (outcome.failures.empty()) {
      download(simulation.host());
      verify(record);
    } else {
      files_.abandon_buffers();
    }
    publish(record);
    return record.failures.empty() ? ExitStatus::kDone : ExitStatus::kProgramFailed;
  }

 private:
  Simulation::Outcome simulate(Simulation& simulation, FirmwareConsole& console) {
    std::optional<Debugger> debugger;
    if (options_.gdb_port) {
      in_context("--gdb", [&] {
        debugger.emplace(simulation.units(), *options_.gdb_port, [&] { simulation.stop({"GDB killed the program"}); });
      });
    }
    Simulation::Outcome outcome = simulation.run(options_.max_cycles, [&] {
      show_progress(simulation);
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
    if (!vcd_) {
      return;
    }
    vcd_->finish(end);
    if (std::ostream* layout = files_.gtkwave_layout()) {
      write_gtkwave_layout(*layout, std::filesystem::path(*options_.vcd).filename().string(), trace_config_, traced_,
                           end);
    }
    if (options_.trace_window.from >= end) {
      progress_.clear();
      std::cerr << fmt::format("systole: warning: --trace-window starts at cycle {}, but the run took {}\n",
                               options_.trace_window.from.count(), end.count());
    }
  }

  void upload(HostPort& host) {
    for (const Buffer& buffer : job_.buffers) {
      const bool filled = buffer.role != Buffer::Role::kOutput || buffer.contents;
      if (filled && (buffer.role == Buffer::Role::kControl || !options_.timing_only)) {
        Tensor tensor = buffer.contents ? *buffer.contents : files_.input(buffer);
        host.upload(buffer, tensor);
        if (options_.check) {
          tensors_[buffer.name] = std::move(tensor);
        }
      } else if (!filled && options_.timing_only && job_.is_users_kernel() && !hal::is_float(buffer.type) &&
                 buffer.size() <= kLargestRealZeros) {
        Buffer on_chip = buffer;
        on_chip.host_address.reset();
        host.upload(on_chip, Tensor::zeros(buffer.type, buffer.shape));
      }
    }
  }

  void download(HostPort& host) {
    for (const Buffer& buffer : job_.buffers) {
      std::ostream* file = files_.output(buffer.name);
      if (!tensors_.contains(buffer.name) &&
          (options_.check || file != nullptr || files_.expected().contains(buffer.name))) {
        tensors_[buffer.name] = host.download(buffer);
      }
      if (file != nullptr) {
        write_npy(*file, tensors_[buffer.name]);
      }
    }
  }

  void show_progress(const Simulation& simulation) {
    if (std::ostream* trace = files_.vcd(); trace != nullptr && !*trace) {
      files_.finish();  // Says why the trace cannot be written, now rather than after the run.
    }
    if (!progress_.wanted()) {
      return;
    }
    double done = 0;
    for (const UnitRecord& unit : simulation.records(simulation.now())) {
      done += 2 * static_cast<double>(unit.counter("multiply_adds")) / passes_of(job_.flop_type);
    }
    const double share = std::min(done / static_cast<double>(job_.flops), 1.0);
    progress_.show(fmt::format("cycle {}{}", simulation.now().count(),
                               job_.flops == 0 ? "" : fmt::format(", {:.0f}% of the products", 100 * share)));
  }

  void verify(RunRecord& record) {
    if (!options_.check && files_.expected().empty()) {
      return;
    }
    progress_.show("checking the results");
    if (const auto problem = options_.check ? job_.check(tensors_) : std::nullopt) {
      record.failures.push_back("--check failed: " + *problem);
    }
    for (const auto& [name, expected] : files_.expected()) {
      const Tensor& got = tensors_.at(name);
      if (const auto problem = compare(name, got, expected, options_.tolerance.value_or(default_tolerance(got.type)))) {
        record.failures.push_back(fmt::format("--expect {} failed: {}", options_.expected.at(name), *problem));
      }
    }
    record.check = record.failures.empty() ? RunRecord::Check::kPass : RunRecord::Check::kFail;
  }

  RunRecord record_of(const Simulation::Outcome& outcome, std::vector<UnitRecord> units) const {
    RunRecord record;
    record.platform = description_.name;
    record.settings.emplace_back("kind", description_.kind);
    for (const Description::Entry& entry : description_.entries) {
      record.settings.emplace_back(entry.key, entry.scalar());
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
    if (outcome.failures.empty()) {
      record.steps = outcome.steps;
    }
    if (job_.is_users_kernel()) {
      count_flops(record);
    }
    return record;
  }

  /// The peak is that of the mix of types which the kernel multiplied.
  void count_flops(RunRecord& record) const {
    std::uint64_t flops = 0;
    double pe_cycles = 0;
    for (const UnitRecord& unit : record.units) {
      flops += unit.counter("flops");
      pe_cycles += static_cast<double>(unit.counter("ideal_pe_cycles"));
    }
    const auto step = std::ranges::find(record.steps, job_.name, &RunRecord::Step::name);
    if (step != record.steps.end() && flops > 0) {
      step->flops = flops;
      record.peak_flops = static_cast<double>(flops) / pe_cycles * pe_count(config_) * record.clock.real();
    }
  }

  void publish(RunRecord& record) {
    record.host_seconds = progress_.seconds();
    progress_.clear();
    if (std::ostream* json = files_.json()) {
      write_json_report(*json, record);
    }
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
  RunFiles files_;
  Job job_;
  Tensors tensors_;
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
