#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/array.hpp>
#include <systole/hal/control_registers.hpp>
#include <systole/hal/signature.hpp>
#include <systole/host/launch/launch_workload.hpp>
#include <systole/scalar/program.hpp>

namespace systole {
namespace {

using Kind = hal::Parameter::Kind;

Shape shape_on_chip(const LaunchFile::BufferEntry& entry, const WorkloadRequest::InputFile& file, unsigned chips) {
  if (entry.stacked && (file.shape.empty() || file.shape.front() != chips)) {
    throw InputError(fmt::format("the first axis of {} is the chips, of which --slice gives {}, but {} holds {}",
                                 entry.name, chips, file.path, to_text(file.shape)));
  }
  Shape shape(file.shape.begin() + (entry.stacked ? 1 : 0), file.shape.end());
  if (entry.shape && *entry.shape != shape) {
    throw InputError(fmt::format("{} is {}{}, but {} holds {}", entry.name, to_text(*entry.shape),
                                 entry.stacked ? " on each chip" : "", file.path, to_text(file.shape)));
  }
  return shape;
}

Buffer buffer_of(const LaunchFile::BufferEntry& entry, const WorkloadRequest& request) {
  Buffer buffer{entry.name, entry.type.value_or(DataType::kF32), entry.shape.value_or(Shape{}), Buffer::Role::kOutput};
  buffer.place = entry.place;
  if (const auto input = request.inputs.find(entry.name); input != request.inputs.end()) {
    const WorkloadRequest::InputFile& file = input->second;
    buffer.shape = shape_on_chip(entry, file, request.slice.chips());
    buffer.type = entry.type.value_or(file.type);
    buffer.role = hal::is_float(buffer.type) ? Buffer::Role::kInput : Buffer::Role::kControl;
  } else if (!entry.type || !entry.shape) {
    throw InputError(fmt::format("{} has no {}; a buffer needs a file, or a dtype and a shape", entry.name,
                                 entry.type ? "shape" : "dtype"));
  }
  if (entry.stacked) {
    buffer.spread = Buffer::Spread::stacked(request.slice.chips(), buffer.shape);
  }
  return buffer;
}

std::vector<hal::Parameter> parameters_of(const Program& program) {
  const auto address = program.symbol("systole_signature");
  const std::string bytes = address ? program.string_at(*address).value_or("") : "";
  std::vector<hal::Parameter> parameters;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const hal::Parameter parameter{static_cast<Kind>(bytes[i]), static_cast<std::uint8_t>(bytes[i + 1])};
    const bool any = parameter.type == hal::Parameter::kAnyType && parameter.kind != Kind::kNumber;
    if (parameter.kind > Kind::kArray || (parameter.type > hal::kDataTypes && !any)) {
      throw InputError(program.name() + ": its list of parameters makes no sense; compile it again with `systole cc`");
    }
    parameters.push_back(parameter);
  }
  return parameters;
}

std::string wording(hal::Parameter parameter) {
  if (parameter.kind == Kind::kNumber) {
    return fmt::format("{{{}: N}}", name_of(parameter.data_type()));
  }
  return parameter.type == hal::Parameter::kAnyType ? "a buffer"
                                                    : fmt::format("a buffer of {}", name_of(parameter.data_type()));
}

void append_array(const Buffer& buffer, std::vector<std::uint64_t>& words) {
  static_assert(sizeof(hal::Array) == 40 && offsetof(hal::Array, type) == 24);
  Shape shape = buffer.shape;
  shape.insert(shape.begin(), 2, 1);
  const std::uint64_t planes = element_count(Shape(shape.begin(), shape.end() - 2));
  words.insert(words.end(), {buffer.address, shape[shape.size() - 2], shape.back(),
                             static_cast<std::uint64_t>(buffer.type), planes});
}

/// False if the parameter does not take such an argument.
bool append_buffer(const Buffer& buffer, hal::Parameter parameter, std::vector<std::uint64_t>& words) {
  if (parameter.kind == Kind::kArray) {
    append_array(buffer, words);
    return true;
  }
  words.push_back(buffer.address);
  return parameter.kind == Kind::kNumber
             ? parameter.data_type() == DataType::kU64
             : parameter.type == hal::Parameter::kAnyType || parameter.data_type() == buffer.type;
}

std::vector<std::uint64_t> bind_arguments(const LaunchFile& launch, const Program& program,
                                          std::span<const Buffer> buffers) {
  const std::vector<hal::Parameter> parameters = parameters_of(program);
  if (parameters.size() != launch.arguments.size()) {
    std::vector<std::string> wanted(parameters.size());
    std::ranges::transform(parameters, wanted.begin(), wording);
    throw InputError(fmt::format(
        "{}: there are {} args, but {} takes {}", launch.arguments_origin, launch.arguments.size(), program.name(),
        wanted.empty() ? "none; to take some, name a function with parameters in SYSTOLE_KERNEL(...)"
                       : fmt::format("{}: {}", wanted.size(), list_of(wanted, " and "))));
  }
  std::vector<std::uint64_t> words;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const LaunchFile::Argument& argument = launch.arguments[i];
    const auto refuse = [&](const std::string& given) {
      throw InputError(fmt::format("{}: argument {} is {}, but {} takes {} there", argument.origin, i + 1, given,
                                   program.name(), wording(parameters[i])));
    };
    if (argument.buffer.empty()) {
      if (parameters[i].kind != Kind::kNumber || parameters[i].data_type() != argument.type) {
        refuse(fmt::format("a number of type {}", name_of(argument.type)));
      }
      words.push_back(argument.bits);
    } else if (const Buffer& buffer = *std::ranges::find(buffers, argument.buffer, &Buffer::name);
               !append_buffer(buffer, parameters[i], words)) {
      refuse(fmt::format("the buffer {}, of {}", buffer.name, name_of(buffer.type)));
    }
  }
  require(words.size() <= hal::control::kArgumentWords, launch.arguments_origin, "the args take more than 64 words");
  return words;
}

Job job_with_buffers(const LaunchFile& launch, const WorkloadRequest& request) {
  Job job;
  std::vector<std::string> sizes;
  for (const LaunchFile::BufferEntry& entry : launch.buffers) {
    const Buffer& buffer =
        job.buffers.emplace_back(in_context(entry.origin, [&] { return buffer_of(entry, request); }));
    sizes.push_back(fmt::format("{} {}{}", buffer.name, name_of(buffer.type), to_text(buffer.shape)));
  }
  job.summary = sizes.empty() ? "no buffers" : list_of(sizes, ", ");
  return job;
}

Job plan_for_gpu(const LaunchFile& launch, const WorkloadRequest& request, const PlatformConfig& platform) {
  require(std::holds_alternative<GpuConfig>(platform), launch.steps.front().origin,
          "PTX runs on a GPU, and this platform is none; try -p h100, -p a100 or -p rtx-4000-ada");
  Job job = job_with_buffers(launch, request);
  job.name = launch.steps.size() == 1 ? launch.steps.front().name : launch.path.stem().string();
  job.launch = launch.steps;
  // PTX does not say what a pointer points to, so nothing else would show such a mistake.
  for (const LaunchFile::BufferEntry& entry : launch.buffers) {
    const auto file = request.inputs.find(entry.name);
    if (file != request.inputs.end() && file->second.changes_width && !entry.type) {
      const bool real = hal::is_float(file->second.type);
      job.notes.push_back(fmt::format("{} holds {}, which {} has as {}; to keep its bits, save it with .view(np.{})",
                                      file->second.path, real ? "f64" : "16-bit integers", entry.name,
                                      name_of(file->second.type), real ? "uint64" : "uint8"));
    }
  }
  in_context(launch.path.string(), [&] { place_buffers(job.buffers, device_memory_of(platform)); });
  return job;
}

Job plan(const LaunchFile& launch, const WorkloadRequest& request, const PlatformConfig& platform) {
  if (!launch.steps.empty()) {
    return plan_for_gpu(launch, request, platform);
  }
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  require(!std::holds_alternative<GpuConfig>(platform), launch.kernel_origin,
          "a GPU runs a .ptx or a .cu file; for a RISC-V kernel, try -p tpu-v5e");
  require(tpu != nullptr, launch.kernel_origin, "this platform has no scalar core to run a kernel on; try -p tpu-v5e");
  FirmwareLaunch firmware;
  firmware.program = in_context(launch.kernel_origin, [&] { return Program::load(launch.kernel); });

  Job job = job_with_buffers(launch, request);
  job.name = launch.kernel.stem().string();
  in_context(launch.path.string(), [&] { place_buffers(job.buffers, device_memory_of(platform), cmem_of(platform)); });
  firmware.arguments.assign(tpu->cores, bind_arguments(launch, *firmware.program, job.buffers));
  job.launch = firmware;
  return job;
}

}  // namespace

Workload launch_workload(const LaunchFile& launch) {
  std::vector<std::string> names(launch.buffers.size());
  std::ranges::transform(launch.buffers, names.begin(), &LaunchFile::BufferEntry::name);
  return {
      .name = "a launch file",
      .about = "your own kernel",
      .options = {},
      .inputs = names,
      .kernels = {launch.kernel.filename().string()},
      .plan = [launch](const WorkloadRequest& request,
                       const PlatformConfig& platform) { return plan(launch, request, platform); },
      .runs_on_slices = true,
  };
}

}  // namespace systole
