#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <systole/gpu/gpu_chip.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/gpu/binding.hpp>
#include <systole/host/gpu/parameters.hpp>
#include <systole/host/host_port.hpp>

namespace systole {
namespace {

constexpr Bytes kGap = 256_KiB;
constexpr std::uint64_t kPage = 4096;
constexpr Bytes kLargestPtx = 256_MiB;

std::optional<std::string> objection(const KernelLaunch& launch, const GpuConfig& gpu) {
  try {
    validate(launch, gpu.sm, gpu.sm_count);
    return std::nullopt;
  } catch (const InputError& error) {
    return error.what();
  }
}

/// The launch file's key to blame: the first whose most modest value would change the objection.
std::string_view culprit(const KernelLaunch& launch, const GpuConfig& gpu) {
  using Relief = void (*)(KernelLaunch&);
  constexpr std::pair<std::string_view, Relief> kReliefs[] = {
      {"shared_bytes", [](KernelLaunch& it) { it.dynamic_shared = {}; }},
      {"registers", [](KernelLaunch& it) { it.registers = 1; }},
      {"grid", [](KernelLaunch& it) { it.grid = it.cluster; }},
      {"cluster", [](KernelLaunch& it) { it.cluster = it.kernel->required_cluster.value_or(ptx::Dim3{}); }},
  };
  const std::optional<std::string> original = objection(launch, gpu);
  std::string_view changed = "block";
  for (const auto& [key, relieve] : kReliefs) {
    KernelLaunch modest = launch;
    relieve(modest);
    const std::optional<std::string> left = objection(modest, gpu);
    if (!left) {
      return key;
    }
    changed = left != original && changed == "block" ? key : changed;
  }
  return changed;
}

bool kernels_share_a_stream(const GpuLaunch& steps) {
  const auto is_kernel = [](const GpuStep& step) { return std::holds_alternative<KernelCall>(step.work); };
  const auto first = std::ranges::find_if(steps, is_kernel);
  return std::ranges::all_of(steps,
                             [&](const GpuStep& step) { return !is_kernel(step) || step.stream == first->stream; });
}

class Binder {
 public:
  Binder(Job& job, const GpuConfig& gpu, const BindOptions& options) : job_(job), gpu_(gpu), options_(options) {
    place_buffers(job.buffers, gpu.hbm.size, {}, kGap);
    for (const Buffer& buffer : job.buffers) {
      Address& end = buffer.place == Buffer::Place::kHost ? host_end_ : device_end_;
      end = std::max(end, buffer.address + buffer.size().count());
    }
  }

  BoundLaunch bind() {
    bound_.commands = commands_of(0);
    for (unsigned rank = 1; rank < gpu_.cluster.gpus(); ++rank) {
      bound_.of_later_ranks.push_back(commands_of(rank));
    }
    return std::move(bound_);
  }

 private:
  std::vector<StreamCommand> commands_of(unsigned rank) {
    rank_ = GpuRank::in(gpu_.cluster, rank);
    std::vector<StreamCommand> commands;
    for (const GpuStep& step : std::get<GpuLaunch>(job_.launch)) {
      require(step.by_rank.empty() || step.by_rank.size() == rank_.ranks, step.name,
              "it was planned for another cluster");
      StreamCommand& command = commands.emplace_back(StreamCommand{NoWork{}, step.stream, step.mode, step.after});
      command.shortcuts = step.shortcuts;
      command.likeness = step.likeness;
      command.setup = step.setup;
      const GpuWork& work = step.work_of(rank);
      if (const auto* call = std::get_if<KernelCall>(&work)) {
        command.work = launch_of(step, *call);
      } else if (const auto* copy = std::get_if<BufferCopy>(&work)) {
        command.work = copy_of(step, *copy);
      } else if (const auto* between = std::get_if<PeerCopy>(&work)) {
        command.work = MemoryCopy{address_of(between->from), address_of(between->to), between->size, between->rows,
                                  between->from_pitch,       between->to_pitch};
      }
    }
    return commands;
  }

  Address address_of(const BufferArgument& place) const {
    return rank_.address_on(place.peer, buffer_named(job_.buffers, place.buffer).address + place.offset);
  }

  static std::string origin_of(const GpuStep& step, std::string_view key) {
    if (const auto* call = std::get_if<KernelCall>(&step.work)) {
      if (const auto found = call->origins.find(key); found != call->origins.end()) {
        return found->second;
      }
    }
    return step.origin.empty() ? step.name : step.origin;
  }

  MemoryCopy copy_of(const GpuStep& step, const BufferCopy& copy) {
    const auto buffer = std::ranges::find(job_.buffers, buffer_named(job_.buffers, copy.buffer).name, &Buffer::name);
    require(buffer->size() > Bytes{}, origin_of(step, "copy"), buffer->name + " is empty, so there is nothing to copy");
    const bool to_device = copy.way == BufferCopy::Way::kToDevice;
    if (!buffer->copies) {
      buffer->copies = {.first_to_device = to_device};
      buffer->host_address = host_end_;
      host_end_ += round_up(buffer->size().count(), kPage);
    }
    buffer->copies->to_host = buffer->copies->to_host || !to_device;
    return to_device ? MemoryCopy{*buffer->host_address, buffer->address, buffer->size()}
                     : MemoryCopy{buffer->address, *buffer->host_address, buffer->size()};
  }

  KernelLaunch launch_of(const GpuStep& step, const KernelCall& call) {
    KernelLaunch launch{in_context(origin_of(step, "kernel"), [&] { return kernel_of(call); }), call.grid, call.block};
    const ptx::Kernel& kernel = *launch.kernel;
    if (kernel.needs_cluster && !call.cluster && !kernel.required_cluster) {
      throw InputError(fmt::format("{}: {} ({}:{}) has .explicitcluster; add its size, like \"cluster: [2]\"",
                                   origin_of(step, "cluster"), kernel.name, kernel.file, kernel.line));
    }
    launch.cluster = call.cluster.value_or(kernel.required_cluster.value_or(ptx::Dim3{}));
    launch.explicit_cluster = call.cluster.has_value();
    // The units must be free to stand for what a sample leaves out.
    launch.sampled_steps =
        step.shortcuts == Shortcuts::kSampleOrReuse || (step.shortcuts == Shortcuts::kSample && kernels_share_a_stream_)
            ? call.sampled_steps
            : 0;
    launch.dynamic_shared = call.shared;
    launch.registers = call.registers.value_or(0);
    launch.parameters = pack_parameters(kernel, call.arguments, job_.buffers, origin_of(step, "args"), rank_);
    if (const auto problem = objection(launch, gpu_)) {
      throw InputError(fmt::format("{}: {}", origin_of(step, culprit(launch, gpu_)), *problem));
    }
    return launch;
  }

  std::string text_of(const std::filesystem::path& path) const {
    if (lower_case(path.extension().string()) != ".cu") {
      return read_text_file(path, kLargestPtx);
    }
    require(options_.compile != nullptr, path.string(),
            "that is a source; compile it with `systole cc`, and name the .ptx");
    return options_.compile(path, gpu_.sm.architecture);
  }

  std::filesystem::path own_path(const KernelCall& call) const {
    return call.generated ? std::filesystem::path(call.shipped + ".ptx") : shipped_ptx(call.shipped, options_.data);
  }

  std::shared_ptr<const ptx::Kernel> kernel_of(const KernelCall& call) {
    const std::filesystem::path path = call.ptx.empty() ? own_path(call) : call.ptx;
    const auto [known, is_new] = module_numbers_.try_emplace(path.lexically_normal(), bound_.modules.size());
    if (is_new) {
      bound_.modules.push_back(
          {path, call.generated ? *call.generated : text_of(path), round_up(device_end_ + kGap.count(), kPage)});
    }
    BoundLaunch::Module* module = &bound_.modules[known->second];
    std::shared_ptr<const ptx::Kernel>& kernel = loaded_[{module->path, call.entry}];
    if (!kernel) {
      // The lines of a source's PTX are not the source's.
      const std::string file = (call.ptx.empty() ? path.filename() : path).string() +
                               (lower_case(path.extension().string()) == ".cu" ? "'s PTX" : "");
      kernel = ptx::load_kernel(module->text, {file, call.entry, gpu_.sm.architecture, module->globals_at});
      module->kernels.push_back(kernel);
      require(kernel->global_image == module->kernels.front()->global_image, file,
              "its .global variables hold addresses of functions, which differ between its entries; launch each entry "
              "from a copy of the file");
      reserve_globals(*module, *kernel);
    }
    return kernel;
  }

  void reserve_globals(const BoundLaunch::Module& module, const ptx::Kernel& kernel) {
    if (kernel.global_size == Bytes{}) {
      return;
    }
    const Bytes before{module.globals_at - hal::map::kHbm};
    if (kernel.global_size > gpu_.hbm.size || before + kernel.global_size > gpu_.hbm.size) {
      throw InputError(fmt::format(
          "{}: its .global variables need {} after the buffers, and the platform has {} in all", kernel.file,
          approximate_size(kernel.global_size.real()), approximate_size(gpu_.hbm.size.real())));
    }
    device_end_ = std::max(device_end_, module.globals_at + kernel.global_size.count());
  }

  Job& job_;
  const GpuConfig& gpu_;
  const BindOptions& options_;
  bool kernels_share_a_stream_ = kernels_share_a_stream(std::get<GpuLaunch>(job_.launch));
  GpuRank rank_;
  BoundLaunch bound_;
  std::map<std::filesystem::path, std::size_t> module_numbers_;
  std::map<std::pair<std::filesystem::path, std::string>, std::shared_ptr<const ptx::Kernel>> loaded_;
  Address device_end_ = hal::map::kHbm;
  Address host_end_ = hal::map::kHostMemory;
};

}  // namespace

const BoundLaunch::Module& BoundLaunch::module_of(const ptx::Kernel& kernel) const {
  return *std::ranges::find_if(modules, [&](const Module& module) {
    return std::ranges::any_of(module.kernels, [&](const auto& other) { return other.get() == &kernel; });
  });
}

BoundLaunch bind_launch(Job& job, const GpuConfig& gpu, const BindOptions& options) {
  BoundLaunch bound = Binder(job, gpu, options).bind();
  for (const BoundLaunch::Module& module : bound.modules) {
    for (const auto& kernel : module.kernels) {
      if (job.is_users_kernel() && would_spill(*kernel)) {
        job.notes.push_back(
            fmt::format("{} wants about {} registers but may have {}; on a chip it would spill, and be slower "
                        "than here",
                        kernel->name, kernel->code.wanted_registers, kernel->code.machine_registers));
      }
    }
  }
  return bound;
}

void prepare_chip(const Job& job, const BoundLaunch& launch, GpuChip& chip, HostPort& host, Address base) {
  for (const Buffer& buffer : job.buffers) {
    if (buffer.place != Buffer::Place::kHost && !buffer.same_as) {
      chip.declare_buffer(buffer.name, {buffer.address, buffer.size()}, job.keeps_values(buffer));
    }
  }
  for (const BoundLaunch::Module& module : launch.modules) {
    const ptx::Kernel& kernel = *module.kernels.front();
    for (const ptx::Kernel::Variable& variable : kernel.globals) {
      chip.declare_buffer(variable.name, {variable.address, variable.size}, true);
    }
    host.upload(base + module.globals_at, kernel.global_image);
  }
}

}  // namespace systole
