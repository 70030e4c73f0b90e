#pragma once

#include <filesystem>
#include <systole/host/workload.hpp>

namespace systole::compiler::llm {

/// For a Hugging Face config.json, which is read when the workload is planned. It has no values, only timing.
Workload model_workload(const std::filesystem::path& path);

std::vector<Workload::Option> model_options();

/// The keys of all the figures that its jobs may have.
std::vector<std::string_view> model_figure_keys();

}  // namespace systole::compiler::llm
