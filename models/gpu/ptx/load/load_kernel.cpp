#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <systole/ptx/kernel.hpp>
#include <systole/ptx/load/driver_variables.hpp>
#include <systole/ptx/load/entries.hpp>
#include <systole/ptx/load/translator.hpp>
#include <systole/ptx/passes.hpp>

namespace systole::ptx {
namespace {

/// On one line, with single spaces and no comments.
std::string tidy_text(std::string_view text) {
  std::string tidy;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const bool is_comment = rest.starts_with("//") || rest.starts_with("/*");
    if (is_comment) {
      at = std::min(rest[1] == '/' ? text.find('\n', at) : text.find("*/", at + 2) + 1, text.size());
    }
    if (!is_comment && rest[0] > ' ') {
      tidy += rest[0];
    } else if (!tidy.ends_with(' ')) {
      tidy += ' ';
    }
  }
  return tidy;
}

std::string origin_of(const syntax::Module& module, const syntax::Statement& statement) {
  const auto file = module.source_files.find(statement.origin_file);
  if (statement.origin_line == 0 || file == module.source_files.end()) {
    return {};
  }
  return fmt::format("{}:{}", file->second.substr(file->second.find_last_of("/\\") + 1), statement.origin_line);
}

std::vector<Kernel::SourceLine> source_of(const syntax::Module& module, const load::CallGraph& graph) {
  std::map<std::uint32_t, Kernel::SourceLine> lines;
  for (const syntax::Function* function : graph.functions()) {
    if (function->statements.empty()) {
      lines.try_emplace(function->line, Kernel::SourceLine{function->line, std::string(function->name), {}});
    }
    for (const syntax::Statement& statement : function->statements) {
      Kernel::SourceLine& line = lines[statement.line];
      line.line = statement.line;
      line.text.append(line.text.empty() ? "" : " ").append(tidy_text(statement.text));
      line.origin = origin_of(module, statement);
    }
  }
  std::vector<Kernel::SourceLine> source;
  source.reserve(lines.size());
  for (auto& [number, line] : lines) {
    source.push_back(std::move(line));
  }
  return source;
}

/// As many as let the blocks that the kernel asks for share an SM. Each of its four schedulers has 16 Ki registers, and
/// hands them out to a thread in eights.
unsigned register_budget(const syntax::Tuning& tuning) {
  constexpr std::uint64_t kFewest = 24;
  std::uint64_t budget = std::min(tuning.most_registers.value_or(255), 255U);
  if (const std::optional<Dim3> block = tuning.required_block ? tuning.required_block : tuning.largest_block) {
    const std::uint64_t warps = ceil_div(ceil_div(block->volume(), kLanes) * tuning.least_blocks.value_or(1), 4);
    budget = std::min(budget, (16U << 10U) / (warps * kLanes) / 8 * 8);
  }
  return static_cast<unsigned>(std::max(budget, kFewest));
}

void check_target(const syntax::Module& module, Architecture architecture, load::Refusals& refusals) {
  const bool is_specific = module.target.ends_with('a');
  if (module.architecture > architecture || (is_specific && module.architecture != architecture)) {
    refusals.add(module.target_line,
                 fmt::format(".target {} does not run on this GPU; compile for sm_{}", module.target, architecture));
  }
}

Kernel kernel_heading(const syntax::Function& entry, const LoadOptions& options) {
  Kernel kernel;
  kernel.file = options.file;
  kernel.name = entry.name;
  kernel.line = entry.line;
  kernel.architecture = options.architecture;
  kernel.required_block = entry.tuning.required_block;
  kernel.largest_block = entry.tuning.largest_block;
  kernel.required_cluster = entry.tuning.required_cluster;
  kernel.largest_cluster = entry.tuning.largest_cluster;
  kernel.needs_cluster = entry.tuning.needs_cluster;
  kernel.most_registers = entry.tuning.most_registers;
  kernel.least_blocks = entry.tuning.least_blocks;
  return kernel;
}

}  // namespace

std::shared_ptr<const Kernel> load_kernel(std::string_view text, const LoadOptions& options) {
  syntax::Module module = syntax::parse_module(text, options.file);
  load::declare_driver_variables(module);
  const syntax::Function& entry = load::find_entry(module, options.entry);
  load::Refusals refusals(options.file);
  check_target(module, options.architecture, refusals);
  if (entry.tuning.blocks_are_clusters) {
    refusals.add(entry.line, ".blocksareclusters is not supported; give the grid in blocks");
  }

  Kernel kernel = kernel_heading(entry, options);
  const load::CallGraph graph(module, entry);
  const load::MemoryMap memory(module, graph, options.globals_at, kernel);
  load::Builder builder(options.file);
  const load::Context context{module, graph, memory, options.architecture, builder};
  kernel.local_size = load::Translator(context, refusals).translate();
  refusals.throw_if_any();

  kernel.source = source_of(module, graph);
  kernel.code = assemble(std::move(builder).finish(), options.optimise, register_budget(entry.tuning));
  return std::make_shared<const Kernel>(std::move(kernel));
}

}  // namespace systole::ptx
