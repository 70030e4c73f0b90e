#pragma once

#include <string_view>
#include <systole/compiler/graph/graph.hpp>
#include <systole/host/workload.hpp>
#include <vector>

namespace systole::compiler {

/// Fuses a graph and lowers it for the platform. The caller gives the job its name and summary. Throws InputError for
/// what does not fit the platform, and for an input file of the wrong shape.
Job compile(Graph graph, const WorkloadRequest& request, const PlatformConfig& platform);

/// Throws InputError unless the file for a port has that shape.
void require_shape(const WorkloadRequest::InputFile& file, std::string_view port, const Shape& shape);

/// Those that compile() reads, for every workload that calls it.
std::vector<Workload::Option> compile_options();

/// This option prints the plan on stdout, or on stderr if it has the value kToStderr.
constexpr std::string_view kDumpPlan = "dump-plan";
constexpr std::string_view kToStderr = "stderr";

}  // namespace systole::compiler
