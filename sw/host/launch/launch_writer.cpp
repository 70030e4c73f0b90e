#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/gpu/parameters.hpp>
#include <systole/host/launch/gpu_steps.hpp>
#include <systole/host/launch/launch_writer.hpp>
#include <systole/host/launch/number.hpp>

namespace systole {
namespace {

bool is_plain_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-' || letter == '.';
}

/// As a YAML scalar.
std::string quoted_if_need_be(const std::string& name) {
  if (!name.empty() && std::ranges::all_of(name, is_plain_letter) && name[0] != '-' && lower_case(name) != "null") {
    return name;
  }
  std::string text = "'";
  for (const char letter : name) {
    text.append(letter == '\'' ? 2 : 1, letter);
  }
  return text + "'";
}

/// Hands out each name once, whatever its case.
class UniqueNames {
 public:
  std::string take(const std::string& wanted) {
    std::string name = wanted;
    for (unsigned number = 2; !taken_.insert(lower_case(name)).second; ++number) {
      name = fmt::format("{}-{}", wanted, number);
    }
    return name;
  }

  std::string take_file(std::string stem, std::string_view extension) {
    std::ranges::replace_if(stem, std::not_fn(is_plain_letter), '_');
    return take(stem).append(extension);
  }

 private:
  std::set<std::string> taken_;
};

Shape stored_shape(const Buffer& buffer) {
  return buffer.layout ? Shape{ceil_div(buffer.size().count(), hal::size_of(buffer.type))} : buffer.shape;
}

std::string dimensions_text(const ptx::Dim3& sizes) {
  Shape shape{sizes.x, sizes.y, sizes.z};
  while (shape.size() > 1 && shape.back() == 1) {
    shape.pop_back();
  }
  return to_text(shape);
}

struct ArgumentWriter {
  std::span<const Buffer> buffers;

  std::string list(std::span<const GpuArgument> arguments) const {
    std::vector<std::string> items;
    for (const GpuArgument& argument : arguments) {
      items.push_back(std::visit(*this, argument.value));
    }
    return fmt::format("[{}]", fmt::join(items, ", "));
  }

  std::string operator()(const StructArgument& argument) const { return list(argument.members); }

  std::string operator()(const NumberArgument& number) const {
    const std::array<std::string, 3> values{to_text(number), "rank", "ranks"};
    return fmt::format("{{{}: {}}}", number.type_name(), values.at(static_cast<std::size_t>(number.source)));
  }

  std::string operator()(const BufferArgument& argument) const {
    // Alone, a GPU is its every peer.
    const std::string name = quoted_if_need_be(argument.buffer);
    if (argument.peer.kind == Peer::Kind::kEach) {
      return fmt::format("{{peers: {}, offset: {}, length: {}}}", name, argument.offset,
                         std::max<std::int64_t>(argument.peer.number, 1));
    }
    return argument.offset == 0 ? name : fmt::format("{{buffer: {}, offset: {}}}", name, argument.offset);
  }

  std::string operator()(const TensorMapArgument& map) const {
    const Buffer& buffer = buffer_named(buffers, map.buffer);
    const Shape& shape = map.shape.empty() ? buffer.shape : map.shape;
    return fmt::format(
        "{{tensor_map: {}, box: {}, swizzle: {}{}{}{}{}}}", quoted_if_need_be(map.buffer), to_text(map.box),
        map.swizzle, shape == stored_shape(buffer) ? "" : ", shape: " + to_text(shape),
        map.strides.empty() ? "" : ", strides: " + to_text(map.strides),
        map.offset == 0 ? "" : fmt::format(", offset: {}", map.offset),
        map.type.value_or(buffer.type) == buffer.type ? "" : fmt::format(", dtype: {}", name_of(*map.type)));
  }
};

class LaunchWriter {
 public:
  LaunchWriter(const Job& job, const BoundLaunch& launch) : job_(job), launch_(launch) {}

  SavedLaunch write(bool values) {
    saved_.yaml = fmt::format("# {}\nbuffers:\n", one_line(job_.name + ": " + job_.summary));
    UniqueNames stems;
    for (const Buffer& buffer : job_.buffers) {
      if (buffer.same_as) {
        continue;  // The kernels name the buffer that it overwrites.
      }
      std::string file;
      if (!buffer.starts_as_zeros() && (values || buffer.contents || job_.keeps_values(buffer))) {
        file = saved_.files[buffer.name] = stems.take_file(buffer.name, ".npy");
        file = fmt::format("file: {}, ", quoted_if_need_be(file));
      }
      saved_.yaml += fmt::format("  {}: {{{}dtype: {}, shape: {}}}\n", quoted_if_need_be(buffer.name), file,
                                 name_of(buffer.type), to_text(stored_shape(buffer)));
    }
    for (const BoundLaunch::Module& module : launch_.modules) {
      const std::string file = ptx_files_[&module] = stems.take_file(module.path.stem().string(), ".ptx");
      saved_.kernels[file] = module.text;
    }
    saved_.yaml += "steps:\n";
    const auto& steps = std::get<GpuLaunch>(job_.launch);
    UniqueNames names;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      step_names_.push_back(quoted_if_need_be(names.take(steps[i].name.empty() ? "step" : steps[i].name)));
      write_step(steps[i], launch_.commands[i]);
    }
    return std::move(saved_);
  }

 private:
  void write_key(std::string_view key, std::string_view value) {
    saved_.yaml += fmt::format("    {}: {}\n", key, value);
  }

  void write_step(const GpuStep& step, const StreamCommand& command) {
    require(
        !step.jump && (std::holds_alternative<KernelCall>(step.work) || std::holds_alternative<BufferCopy>(step.work)),
        "--save-launch", "a launch file has no form for the step " + step.name);
    saved_.yaml += fmt::format("  - name: {}\n", step_names_.back());
    if (const auto* copy = std::get_if<BufferCopy>(&step.work)) {
      write_key("copy", quoted_if_need_be(copy->buffer));
      write_key("to", copy->way == BufferCopy::Way::kToDevice ? "device" : "host");
    } else {
      write_call(std::get<KernelCall>(step.work), *std::get<KernelLaunch>(command.work).kernel);
    }
    write_key("launch", launch::kModeNames[static_cast<std::size_t>(step.mode)]);
    if (step.stream != 0) {
      write_key("stream", std::to_string(step.stream));
    }
    std::vector<std::string> after(step.after.size());
    std::ranges::transform(step.after, after.begin(), [&](std::size_t earlier) { return step_names_.at(earlier); });
    if (!after.empty()) {
      write_key("after", fmt::format("[{}]", fmt::join(after, ", ")));
    }
  }

  void write_call(const KernelCall& call, const ptx::Kernel& kernel) {
    write_key("kernel", quoted_if_need_be(ptx_files_.at(&launch_.module_of(kernel))));
    write_key("entry", quoted_if_need_be(kernel.name));
    write_key("grid", dimensions_text(call.grid));
    write_key("block", dimensions_text(call.block));
    if (call.cluster) {
      write_key("cluster", dimensions_text(*call.cluster));
    }
    write_key("shared_bytes", std::to_string(call.shared.count()));
    if (call.registers.value_or(0) != 0) {
      write_key("registers", std::to_string(*call.registers));
    }
    if (call.sampled_steps != 0) {
      write_key("sampled_steps", std::to_string(call.sampled_steps));
    }
    write_key("args", ArgumentWriter{job_.buffers}.list(call.arguments));
  }

  const Job& job_;
  const BoundLaunch& launch_;
  SavedLaunch saved_;
  std::map<const BoundLaunch::Module*, std::string> ptx_files_;
  std::vector<std::string> step_names_;
};

}  // namespace

SavedLaunch to_launch_file(const Job& job, const BoundLaunch& launch, bool values) {
  require(launch.of_later_ranks.empty(), "--save-launch", "only the work of one GPU can be saved; drop --slice");
  return LaunchWriter(job, launch).write(values);
}

Tensor as_stored(const Buffer& buffer, const Tensor& tensor) {
  if (!buffer.layout) {
    return tensor;
  }
  Tensor stored = Tensor::zeros(buffer.type, stored_shape(buffer));
  buffer.layout->before([&](std::uint64_t in_tensor, std::uint64_t in_memory, Bytes size) {
    std::memcpy(&stored.bytes[in_memory], &tensor.bytes[in_tensor], size.count());
  });
  return stored;
}

}  // namespace systole
