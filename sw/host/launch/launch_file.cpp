#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/flat_yaml.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/launch_file.hpp>
#include <systole/host/launch/number.hpp>

namespace systole {
namespace {

using Names = std::vector<std::string>;
using Form = YamlLeaf::Form;

constexpr std::string_view kBufferExamples = "{file: a.npy} or {dtype: bf16, shape: [100, 88]}";

[[noreturn]] void refuse(const YamlLeaf& leaf, std::string_view what) {
  throw InputError(fmt::format("{}: {}", leaf.origin, what));
}

[[noreturn]] void refuse_unknown(const YamlLeaf& leaf, std::string_view what, std::string_view word,
                                 const Names& known) {
  refuse(leaf, fmt::format("unknown {} {} ({}){}", what, in_quotes(word),
                           known.empty() ? "the file gives none" : "try " + list_of(known), did_you_mean(word, known)));
}

[[noreturn]] void refuse_for_elf(const YamlLeaf& leaf, std::string_view key) {
  refuse(leaf, fmt::format("{} is only for PTX kernels; an ELF kernel needs only buffers and args", in_quotes(key)));
}

std::string_view scalar(const YamlLeaf& leaf) {
  if (leaf.form != Form::kScalar) {
    refuse(leaf, fmt::format("{} needs one value", in_quotes(leaf.key)));
  }
  return trimmed(leaf.text);
}

DataType type_named(const YamlLeaf& leaf, std::string_view name) {
  if (const auto type = data_type_named(lower_case(name))) {
    return *type;
  }
  Names names(hal::kDataTypes);
  for (unsigned i = 0; i < hal::kDataTypes; ++i) {
    names[i] = name_of(static_cast<DataType>(i));
  }
  refuse_unknown(leaf, "type", name, names);
}

Shape shape_of(const YamlLeaf& leaf) {
  const auto is_size = [](const std::vector<YamlLeaf>& item) {
    return item.front().key.empty() && item.front().form == Form::kScalar;
  };
  if (leaf.form != Form::kList || !std::ranges::all_of(leaf.items, is_size)) {
    refuse(leaf, "a shape is a list of sizes, like [100, 88]");
  }
  Shape shape;
  for (const std::vector<YamlLeaf>& item : leaf.items) {
    const YamlLeaf& size = item.front();
    // In "[1,024]" the comma was meant to group digits.
    if (size.text.size() > 1 && size.text.starts_with('0')) {
      refuse(size, fmt::format("the size {} starts with 0; write it with no separators", in_quotes(size.text)));
    }
    shape.push_back(in_context(size.origin, [&] { return parse_count(size.text); }));
    if (shape.back() == 0) {
      refuse(size, "a size must be at least 1");
    }
  }
  return shape;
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
    for (const YamlLeaf& leaf : leaves) {
      read_key(leaf);
    }
    if (kernel == leaves.end()) {
      throw InputError(launch_.path.string() + ": it names no kernel; add \"kernel: kernel.elf\"");
    }
    if (const auto args = std::ranges::find(leaves, "args", &YamlLeaf::key); args != leaves.end()) {
      read_arguments(*args);
    }
    return launch_;
  }

 private:
  std::filesystem::path beside(const YamlLeaf& leaf) const { return launch_.path.parent_path() / scalar(leaf); }

  void read_kernel(const YamlLeaf& leaf) {
    launch_.kernel = beside(leaf);
    launch_.kernel_origin = leaf.origin;
    const std::string extension = lower_case(launch_.kernel.extension().string());
    if (extension == ".ptx" || extension == ".cu") {
      refuse(leaf, "that kernel is for a GPU; these platforms run a RISC-V .elf, as `systole cc` makes");
    }
    if (extension == ".cpp" || extension == ".cc") {
      refuse(leaf, fmt::format("that is a source; run `systole cc {} -o kernel.elf`, and name the .elf here",
                               launch_.kernel.string()));
    }
  }

  void read_key(const YamlLeaf& leaf) {
    const std::string key = leaf.key.substr(0, leaf.key.find('.'));
    const YamlLeaf outer{.key = key, .text = "", .comment = "", .origin = leaf.outer_origin};
    const bool nested = key.size() < leaf.key.size();
    if (std::ranges::count(Names{"entry", "grid", "block", "cluster", "shared_bytes", "registers"}, key) != 0) {
      refuse_for_elf(outer, key);
    }
    if (key == "buffers" && nested) {
      read_buffer_key(leaf, leaf.key.substr(key.size() + 1));
    } else if (key == "buffers") {
      if (leaf.form != Form::kEmpty) {
        refuse(leaf, fmt::format("buffers go by name, like a: {}", kBufferExamples));
      }
    } else if (key != "kernel" && key != "args") {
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
    } else if (key != "memory") {
      refuse_unknown(leaf, "key", key, {"file", "dtype", "shape", "memory"});
    } else if (const std::string memory = lower_case(scalar(leaf)); memory == "cmem") {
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
      refuse(leaf,
             "an argument is a buffer's name, or a type and a number, like {i32: 100}, with a space after the colon");
    }
    if (!leaf.key.empty()) {
      const DataType type = type_named(leaf, leaf.key);
      return {leaf.origin, "", type, in_context(leaf.origin, [&] { return parse_element(type, scalar(leaf)); })};
    }
    Names names(launch_.buffers.size());
    std::ranges::transform(launch_.buffers, names.begin(), &LaunchFile::BufferEntry::name);
    if (std::ranges::count(names, leaf.text) != 0) {
      return {leaf.origin, leaf.text};
    }
    if (leaf.text.find_first_of("+-.0123456789") == 0) {
      refuse(leaf,
             fmt::format("the number {} needs its type, like {{i32: 100}} or {{f32: 0.5}}", in_quotes(leaf.text)));
    }
    refuse_unknown(leaf, "buffer", leaf.text, names);
  }

  LaunchFile launch_;
};

}  // namespace

LaunchFile read_launch_file(const std::filesystem::path& path) { return Reader(path).read(); }

}  // namespace systole
