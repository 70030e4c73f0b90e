#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/host/trace/trace_reader.hpp>
#include <systole/host/trace/trace_workload.hpp>

namespace systole {
namespace {

Job plan(const std::filesystem::path& path, const PlatformConfig& platform) {
  const auto* dram = std::get_if<BareDramConfig>(&platform);
  require(dram != nullptr, path.string(),
          "a trace runs on a memory alone; try -p dram-hbm2, -p dram-ddr3, or a description of kind dram");
  Job job;
  job.name = path.filename().string();
  job.summary = "requests of 64 bytes";
  // A file is read through once, so that a bad line is refused before the work. A pipe can only be read as it plays.
  if (std::error_code unknown; !std::filesystem::is_fifo(path, unknown)) {
    TraceReader rehearsal(path, dram->hbm.size);
    std::uint64_t requests = 0;
    while (rehearsal.next()) {
      ++requests;
    }
    job.summary = fmt::format("{} {}", requests, job.summary);
  }
  job.launch = TraceLaunch{[reader = std::make_shared<TraceReader>(path, dram->hbm.size)] { return reader->next(); }};
  return job;
}

}  // namespace

Workload trace_workload(const std::filesystem::path& path) {
  return {
      .name = "a trace",
      .about = "requests to a DRAM",
      .options = {},
      .inputs = {},
      .kernels = {"in-order"},
      .plan = [path](const WorkloadRequest& /*request*/,
                     const PlatformConfig& platform) { return plan(path, platform); },
  };
}

}  // namespace systole
