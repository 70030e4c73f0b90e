#pragma once

#include <filesystem>
#include <systole/host/workload.hpp>

namespace systole::compiler::llm {

/// For a Hugging Face config.json, which is read when the workload is planned. It has no values, only timing.
Workload model_workload(const std::filesystem::path& path);

std::vector<Workload::Option> model_options();

}  // namespace systole::compiler::llm
