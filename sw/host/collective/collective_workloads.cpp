#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/hal/kernels/gpu_vector_tiles.hpp>
#include <systole/host/collective/collective_bound.hpp>
#include <systole/host/collective/collective_check.hpp>
#include <systole/host/collective/collective_request.hpp>
#include <systole/host/collective/collective_workloads.hpp>
#include <systole/host/collective/tpu_collective.hpp>
#include <systole/host/gpu/gpu_collective.hpp>
#include <systole/host/sharded/tour.hpp>

namespace systole {
namespace {

bool goes_straight(CollectiveKind kind) {
  return kind == CollectiveKind::kAllToAll || kind == CollectiveKind::kPermute;
}

/// Both return the most roundings of one term.
unsigned launch_collective_on_tpus(const TpuConfig& tpu, const WorkloadRequest& request, CollectiveRequest& asked) {
  using Kernel = TpuCollective::Kernel;
  using Names = std::vector<std::string>;
  request.expect_kernel("a TPU", goes_straight(asked.collective.kind) ? Names{"direct"} : Names{"ring", "low-latency"});
  require_semaphores_for("a collective", tpu, hal::CollectiveArguments::kSemaphores + 1);
  // A core with its own part of the HBM has only that part of the bandwidth.
  TpuCollective::Options options{.vmem = tpu.core.vmem.size, .cores = tpu.hbm_shared ? 1 : tpu.cores};
  if (!request.kernel.empty()) {
    options.kernel = request.kernel == "ring" ? Kernel::kRing : Kernel::kLowLatency;
  }
  const TpuCollective plan(tpu, request.slice, asked.collective, options);
  Job& job = asked.job;
  if (plan.scratch() > Bytes{}) {
    job.buffers.push_back(scratch_buffer("scratch", plan.scratch()));
  }
  place_buffers(job.buffers, tpu.hbm.size);
  const TpuCollective::Places places{job.buffers[0].address, job.buffers[1].address, job.buffers.back().address};
  FirmwareLaunch launch{.kernel = "collective", .arguments = {}, .by_rank = true};
  for (unsigned rank = 0; rank < request.slice.chips(); ++rank) {
    for (unsigned core = 0; core < tpu.cores; ++core) {
      launch.add_core(hal::CollectiveLaunch{plan.arguments(rank, core, places), asked.repeats});
    }
  }
  job.launch = std::move(launch);
  job.notes.push_back(plan.note());
  job.lower_bound = collective_bound(tpu, request.slice, asked.collective);
  return plan.roundings();
}

std::vector<GpuCollective::Route> skewed_routes(const Collective& collective, unsigned ranks) {
  std::vector<GpuCollective::Route> routes;
  const std::uint64_t size = hal::size_of(collective.type);
  for (const Collective::Group& group : collective.groups_among(ranks)) {
    for (std::size_t to = 0; to < group.size(); ++to) {
      const hal::Extent piece = collective.piece(ranks, to);
      for (std::size_t from = 0; from < group.size() && piece.size > 0; ++from) {
        routes.push_back(
            {group[from], group[to], piece.start * size, from * piece.size * size, Bytes{piece.size * size}});
      }
    }
  }
  return routes;
}

unsigned launch_collective_on_gpus(const GpuConfig& gpu, const WorkloadRequest& request, CollectiveRequest& asked) {
  const Collective& collective = asked.collective;
  const unsigned ranks = request.slice.chips();
  Job& job = asked.job;
  GpuCollective step{
      .name = job.name,
      .kind = static_cast<GpuCollective::Kind>(collective.kind),
      .operation = static_cast<GpuCollective::Operation>(collective.reduction),
      .type = collective.type,
      .in = {"x"},
      .out = {"y"},
      .elements = collective.elements,
      .groups = collective.groups,
      .pairs = collective.pairs,
  };
  if (collective.first_piece != 0) {
    step.routes = skewed_routes(collective, ranks);
  }
  const auto& names = GpuCollective::kKernelNames;
  if (const auto* name = std::ranges::find(names, request.kernel); name != names.end()) {
    step.kernel = static_cast<GpuCollective::Kernel>(name - names.begin());
  }
  job.launch = GpuLaunch{};
  std::string note;
  for (std::uint64_t i = 0; i < asked.repeats; ++i) {
    note = append_gpu_collective(gpu, step, job).note;
  }
  job.notes.push_back(note);
  const bool in_pieces = collective.kind != CollectiveKind::kAllReduce && collective.kind != CollectiveKind::kPermute;
  if (in_pieces && collective.group_size(ranks) > 1 &&
      collective.piece(ranks, 1).start * hal::size_of(collective.type) % hal::kPackBytes != 0) {
    job.notes.push_back(fmt::format("the pieces are not aligned to {} bytes, so they move slowly", hal::kPackBytes));
  }
  place_buffers(job.buffers, device_memory_of(gpu));
  if (collective.groups.size() <= 1) {
    job.lower_bound = collective_bound(gpu.cluster, collective);
  }
  return static_cast<unsigned>(collective.group_size(ranks) - 1);
}

Job collective_job(CollectiveKind kind, const WorkloadRequest& request, const PlatformConfig& platform) {
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  const auto* gpu = std::get_if<GpuConfig>(&platform);
  if (tpu == nullptr && gpu == nullptr) {
    throw InputError(fmt::format("{} runs on a slice of TPUs or GPUs; try -p tpu-v5e --slice 2x2", name_of(kind)));
  }
  CollectiveRequest asked = CollectiveRequest::from(kind, request);
  const unsigned roundings = tpu != nullptr ? launch_collective_on_tpus(*tpu, request, asked)
                                            : launch_collective_on_gpus(*gpu, request, asked);
  Job& job = asked.job;
  if (job.lower_bound && asked.repeats > 1) {
    job.lower_bound = {job.lower_bound->time * asked.repeats,
                       fmt::format("{} x {}", asked.repeats, job.lower_bound->formula)};
  }
  job.check = [collective = asked.collective, roundings](const Tensors& tensors) {
    return check_collective(collective, roundings, tensors.at("x"), tensors.at("y"));
  };
  return std::move(job);
}

}  // namespace

Workload collective_workload(CollectiveKind kind) {
  constexpr std::array<std::string_view, 5> kAbout{
      "y[i] = the sum of x[j] over all chips j",
      "y[i] = every chip's x[j], one after another",
      "y[i] = piece i of the sum of x[j] over all chips j",
      "y[i] = piece i of every chip's x[j], one after another",
      "y[i + shift] = x[i]",
  };
  Workload workload{
      .name = name_of(kind),
      .about = kAbout.at(static_cast<std::size_t>(kind)),
      .options = {{"bytes", "N", "the larger of one chip's input and output, like 1048576 or 64MiB"},
                  {"dtype", "TYPE", "by default that of the file, else bf16"},
                  {"axes", "x|y|z...", "run it in each line or plane of the slice along these axes, not in the whole"},
                  {"repeat", "N", "queue it N times in a row"}},
      .inputs = {"x"},
      .kernels = {GpuCollective::kKernelNames.begin(), GpuCollective::kKernelNames.end()},
      .plan = [kind](const WorkloadRequest& request,
                     const PlatformConfig& platform) { return collective_job(kind, request, platform); },
      .runs_on_slices = true,
  };
  if (hal::reduces(kind)) {
    workload.options.push_back({"reduce", "HOW", "sum (default), max, min, product, and, or"});
  } else if (kind == CollectiveKind::kAllToAll) {
    workload.options.push_back({"skew", "X", "the first chip gets X times as much of each input as any other"});
  } else if (kind == CollectiveKind::kPermute) {
    workload.options.push_back({"shift", "N", "how many chips on (default 1)"});
    workload.options.push_back({"no-wrap", "", "the last chips send nothing, and the first get zeros"});
  }
  return workload;
}

}  // namespace systole
