#include <fmt/core.h>

#include <fstream>
#include <systole/common/errors.hpp>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/stablehlo/import.hpp>
#include <systole/compiler/stablehlo/module_workload.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/random_tensor.hpp>

namespace systole::compiler::stablehlo {
namespace {

constexpr Bytes kLargestModule{512U << 20U};

struct ModuleFile {
  std::string text;
  Module module;
};

std::string module_text(const std::filesystem::path& path) {
  if (std::error_code unknown; std::filesystem::is_regular_file(path, unknown)) {
    std::string magic(4, '\0');
    std::ifstream(path, std::ios::binary).read(magic.data(), 4);
    require(magic != "ML\xefR", path.string(), "this is MLIR bytecode; save the text, from as_text() or mlir_module()");
  }
  return read_text_file(path, kLargestModule);
}

/// Signed integers mostly count and index, where any 32 random bits would mean an endless loop or a clamped index.
bool give_small_integers(Imported& imported, const WorkloadRequest& request) {
  constexpr std::uint64_t kMostElements = 1U << 24U;
  bool any = false;
  for (Port& port : imported.graph.inputs) {
    const Node& node = imported.graph[port.value];
    const Shape& shape = port.blocks ? port.blocks->whole : node.shape;
    const bool is_long = imported.long_ports.contains(port.name);
    if ((node.type == DataType::kI32 || is_long) && !request.inputs.contains(port.name) &&
        element_count(shape) <= kMostElements) {
      port.usual = random_tensor({port.name, node.type, shape, Buffer::Role::kInput}, request.seed);
      for (std::size_t at = 0; at < port.usual->bytes.size(); ++at) {
        port.usual->bytes[at] &= at % (is_long ? 8 : 4) == 0 ? std::byte{0x7f} : std::byte{};
      }
      any = true;
    }
  }
  return any;
}

/// Files and reports see a port's pairs of words as the 64-bit integers that they are.
void join_words(Buffer& buffer, DataType type) {
  buffer.type = type;
  buffer.shape.pop_back();
  if (buffer.contents) {
    buffer.contents->type = type;
    buffer.contents->shape.pop_back();
  }
  if (buffer.spread) {
    buffer.spread->whole.pop_back();
    buffer.spread->block = [in_words = buffer.spread->block](unsigned rank) {
      Buffer::Spread::Block block = in_words(rank);
      block.start.pop_back();
      block.size.pop_back();
      return block;
    };
  }
}

Job plan_module(const Module& module, WorkloadRequest request, const PlatformConfig& platform) {
  Imported imported = import_module(module, request.slice.chips());
  if (give_small_integers(imported, request)) {
    imported.notes.emplace_back("integer arguments that no file gives are random from 0 to 127");
  }
  for (const Port& port : imported.graph.inputs) {
    if (const auto file = request.inputs.find(port.name);
        file != request.inputs.end() && imported.long_ports.contains(port.name)) {
      const Shape& words = port.blocks ? port.blocks->whole : imported.graph[port.value].shape;
      require_shape(file->second, port.name, {words.begin(), words.end() - 1});
      file->second.shape = words;
    }
  }
  const auto counted = [](std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  std::string summary = fmt::format("{} -> {}", counted(imported.graph.inputs.size(), "argument"),
                                    counted(imported.graph.outputs.size(), "result"));
  Job job = compile(std::move(imported.graph), request, platform);
  job.name = one_line(std::filesystem::path(module.path).filename().string());
  job.summary = std::move(summary);
  job.notes.insert(job.notes.end(), imported.notes.begin(), imported.notes.end());
  for (Buffer& buffer : job.buffers) {
    if (const auto type = imported.long_ports.find(buffer.name); type != imported.long_ports.end()) {
      join_words(buffer, type->second);
    }
  }
  return job;
}

}  // namespace

Workload module_workload(const std::filesystem::path& path) {
  const auto file = std::make_shared<ModuleFile>();
  file->text = module_text(path);
  file->module = read_module(file->text, path.string());
  std::vector<std::string> inputs(file->module.entry().definition.regions[0].arguments.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = fmt::format("arg{}", i);
  }
  return {.name = "a StableHLO module",
          .about = "StableHLO text",
          .options = compile_options(),
          .inputs = std::move(inputs),
          .kernels = {},
          .plan = [file](const WorkloadRequest& request,
                         const PlatformConfig& platform) { return plan_module(file->module, request, platform); },
          .runs_on_slices = true};
}

}  // namespace systole::compiler::stablehlo
