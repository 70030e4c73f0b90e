#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/config/flat_yaml.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/gpu_steps.hpp>
#include <systole/host/launch/launch_file.hpp>
#include <systole/host/launch/leaves.hpp>
#include <systole/host/launch/number.hpp>

namespace systole {
namespace {

using namespace launch;

constexpr std::string_view kBufferExamples = "{file: a.npy} or {dtype: bf16, shape: [100, 88]}";

[[noreturn]] void refuse_for_elf(const YamlLeaf& leaf, std::string_view key) {
  refuse(leaf, fmt::format("{} is only for PTX kernels; an ELF kernel needs only buffers and args", in_quotes(key)));
}

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) {
    launch_.path = path;
    launch_.arguments_origin = path.string();
  }

  LaunchFile read() {
    const std::vector<YamlLeaf> leaves = read_flat_yaml(launch_.path);
    const auto kernel = std::ranges::find(leaves, "kernel", &YamlLeaf::key);
    if (kernel != leaves.end()) {
      read_kernel(*kernel);
    }
    const bool has_steps = std::ranges::any_of(leaves, [](const YamlLeaf& leaf) { return outer_key(leaf) == "steps"; });
    for_gpu_ = kernel == leaves.end() ? has_steps || std::ranges::count(leaves, "grid", &YamlLeaf::key) != 0
                                      : is_gpu_kernel(launch_.kernel);
    for (const YamlLeaf& leaf : leaves) {
      read_key(leaf);
    }
    if (kernel == leaves.end() && !has_steps) {
      throw InputError(fmt::format("{}: it names no kernel; add \"kernel: kernel.{}\"", launch_.path.string(),
                                   for_gpu_ ? "ptx" : "elf"));
    }
    if (for_gpu_) {
      launch_.steps = read_gpu_steps(leaves, launch_.path.parent_path(), buffer_names());
    } else if (const auto args = std::ranges::find(leaves, "args", &YamlLeaf::key); args != leaves.end()) {
      read_arguments(*args);
    }
    return launch_;
  }

 private:
  std::filesystem::path beside(const YamlLeaf& leaf) const { return launch_.path.parent_path() / scalar(leaf); }

  Names buffer_names() const {
    Names names(launch_.buffers.size());
    std::ranges::transform(launch_.buffers, names.begin(), &LaunchFile::BufferEntry::name);
    return names;
  }

  void read_kernel(const YamlLeaf& leaf) {
    launch_.kernel = beside(leaf);
    launch_.kernel_origin = leaf.origin;
    const std::string extension = lower_case(launch_.kernel.extension().string());
    if (extension == ".cubin" || extension == ".fatbin") {
      refuse(leaf, "that is machine code; name the kernel's PTX, as `nvcc -ptx` writes it");
    }
    if (extension == ".cpp" || extension == ".cc") {
      refuse(leaf, fmt::format("that is a source; run `systole cc {} -o kernel.elf`, and name the .elf here",
                               launch_.kernel.string()));
    }
  }

  void read_key(const YamlLeaf& leaf) {
    const std::string key = outer_key(leaf);
    const YamlLeaf outer{.key = key, .text = "", .comment = "", .origin = leaf.outer_origin};
    const bool nested = key.size() < leaf.key.size();
    if (key == "buffers" && nested) {
      read_buffer_key(leaf, leaf.key.substr(key.size() + 1));
    } else if (key == "buffers") {
      if (leaf.form != Form::kEmpty) {
        refuse(leaf, fmt::format("buffers go by name, like a: {}", kBufferExamples));
      }
    } else if (for_gpu_) {
      return;
    } else if (key != "kernel" && key != "args") {
      if (std::ranges::count(gpu_file_keys(), key) != 0) {
        refuse_for_elf(outer, key);
      }
      refuse_unknown(outer, "key", key, {"kernel", "buffers", "args"});
    } else if (nested) {
      refuse(leaf, key == "args" ? "args is a list, like [a, c, {i32: 100}]" : "kernel is one path, like kernel.elf");
    }
  }

  void read_buffer_key(const YamlLeaf& leaf, const std::string& path) {
    const std::size_t dot = path.rfind('.');
    const std::string name = path.substr(0, dot);
    if (dot == std::string::npos) {
      refuse(leaf, fmt::format("write the buffer {} like {}", in_quotes(name), kBufferExamples));
    }
    auto buffer = std::ranges::find(launch_.buffers, name, &LaunchFile::BufferEntry::name);
    if (buffer == launch_.buffers.end()) {
      buffer = launch_.buffers.insert(buffer, {name, leaf.origin});
    }
    const std::string key = path.substr(dot + 1);
    if (key == "file") {
      buffer->file = beside(leaf);
    } else if (key == "dtype") {
      buffer->type = type_named(leaf, scalar(leaf));
    } else if (key == "shape") {
      buffer->shape = shape_of(leaf);
    } else if (key == "chips") {
      const std::string word = lower_case(scalar(leaf));
      if (word != "same" && word != "first_axis") {
        refuse_unknown(leaf, "way to lie on chips", word, {"same", "first_axis"});
      }
      buffer->stacked = word == "first_axis";
    } else if (key != "memory") {
      refuse_unknown(leaf, "key", key, {"file", "dtype", "shape", "memory", "chips"});
    } else if (const std::string memory = lower_case(scalar(leaf)); memory == "cmem") {
      require(!for_gpu_, leaf.origin, "a GPU has no CMEM; drop \"memory\"");
      buffer->place = Buffer::Place::kCmem;
    } else if (memory != "hbm") {
      refuse_unknown(leaf, "memory", memory, {"hbm", "cmem"});
    }
  }

  void read_arguments(const YamlLeaf& leaf) {
    if (leaf.form == Form::kScalar) {
      refuse(leaf, "args is a list, like [a, c, {i32: 100}]");
    }
    launch_.arguments_origin = leaf.origin;
    for (const std::vector<YamlLeaf>& item : leaf.items) {
      launch_.arguments.push_back(argument_of(item));
    }
  }

  LaunchFile::Argument argument_of(const std::vector<YamlLeaf>& item) const {
    const YamlLeaf& leaf = item.front();
    if (std::ranges::count(item, "tensor_map", &YamlLeaf::key) != 0) {
      refuse_for_elf(leaf, "tensor_map");
    }
    if (item.size() != 1 || leaf.form != Form::kScalar) {
      refuse(leaf, kArgumentForms);
    }
    if (!leaf.key.empty()) {
      const DataType type = type_named(leaf, leaf.key);
      return {leaf.origin, "", type, in_context(leaf.origin, [&] { return parse_element(type, scalar(leaf)); })};
    }
    return {leaf.origin, buffer_named(leaf, buffer_names())};
  }

  LaunchFile launch_;
  bool for_gpu_ = false;
};

}  // namespace

std::vector<std::filesystem::path> LaunchFile::kernels() const {
  if (steps.empty()) {
    return {kernel};
  }
  std::vector<std::filesystem::path> files;
  for (const GpuStep& step : steps) {
    if (const auto* call = std::get_if<KernelCall>(&step.work)) {
      files.push_back(call->ptx);
    }
  }
  return files;
}

LaunchFile read_launch_file(const std::filesystem::path& path) { return Reader(path).read(); }

}  // namespace systole
