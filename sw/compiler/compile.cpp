#include <fmt/core.h>

#include <iostream>
#include <systole/common/errors.hpp>
#include <systole/compiler/backend.hpp>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/passes/lifetimes.hpp>
#include <systole/compiler/plan/listing.hpp>

namespace systole::compiler {
namespace {

void take_input_files(Graph& graph, const WorkloadRequest& request) {
  for (Port& port : graph.inputs) {
    const auto file = request.inputs.find(port.name);
    if (file == request.inputs.end()) {
      continue;
    }
    port.usual.reset();
    require_shape(file->second, port.name, port.blocks ? port.blocks->whole : graph[port.value].shape);
  }
}

template <class Config>
Job compile_for(Graph graph, const WorkloadRequest& request, const Config& config) {
  PlanOptions options = plan_options_for(config);
  options.fusion = !request.has("no-fusion");
  const Plan plan = make_plan(std::move(graph), options);
  Lowered lowered = lower(plan, config, request);
  if (const auto dump = request.options.find(kDumpPlan); dump != request.options.end()) {
    write_listing(dump->second == kToStderr ? std::cerr : std::cout, plan, lowered.tiles, lowered.places);
  }
  lowered.job.steered_by_floats = step_steered_by_floats(plan);
  return std::move(lowered.job);
}

Job compile_for(const Graph&, const WorkloadRequest&, const BareDramConfig&) {
  throw InputError("a model cannot be compiled for a memory alone");
}

}  // namespace

void require_shape(const WorkloadRequest::InputFile& file, std::string_view port, const Shape& shape) {
  if (file.shape != shape) {
    throw InputError(
        fmt::format("{}: the shape is {}, but {} is {}", file.path, to_text(file.shape), port, to_text(shape)));
  }
}

Job compile(Graph graph, const WorkloadRequest& request, const PlatformConfig& platform) {
  take_input_files(graph, request);
  return std::visit([&](const auto& config) { return compile_for(std::move(graph), request, config); }, platform);
}

std::vector<Workload::Option> compile_options() {
  return {{"no-fusion", "", "give every operation a step of its own"},
          {kDumpPlan, "", "print the steps, tiles and buffers before the run"}};
}

}  // namespace systole::compiler
