#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/llm/memory_fit.hpp>
#include <systole/compiler/llm/model_graph.hpp>
#include <systole/compiler/llm/model_workload.hpp>

namespace systole::compiler::llm {
namespace {

std::string scenario_summary(const ModelConfig& model, const Scenario& scenario) {
  constexpr std::array kPhases{"prefill", "decode", "train"};
  std::string text =
      fmt::format("{}, {} of {} layers, {}, batch {}, context {}, {} weights", model.family, scenario.layers,
                  model.layers.size(), kPhases[static_cast<std::size_t>(scenario.phase)], scenario.batch,
                  scenario.context, scenario.int8_weights ? "int8" : "bf16");
  if (const Parallelism& parallel = scenario.parallel; parallel.chips() > 1) {
    text += fmt::format(", data {} x expert {} x tensor {}", parallel.data, parallel.expert, parallel.tensor);
  }
  return text;
}

std::vector<std::string> scenario_notes(const ModelConfig& model, const Scenario& scenario) {
  std::vector<std::string> notes = model.notes;
  const auto note_if = [&notes](bool holds, std::string text) {
    if (holds) {
      notes.push_back(std::move(text));
    }
  };
  note_if(!scenario.whole,
          "with --layers, the embedding and the output layer are left out, and every figure is of these layers alone");
  note_if(model.positions > 0 && scenario.context > model.positions,
          fmt::format("the context is longer than the model's {} positions", model.positions));
  note_if(scenario.padded > scenario.context, fmt::format("each sequence is padded to {} tokens", scenario.padded));
  note_if(model.experts > 0, fmt::format("tokens' experts are drawn at random, with a skew of {}", scenario.skew));
  note_if(!scenario.tree.empty(),
          fmt::format("each step verifies {} draft tokens; the time to draft them is not included",
                      scenario.tree_parents().size() - 1));
  note_if(scenario.offloaded_layers > 0,
          fmt::format("the keys and values of {} layers cross PCIe", scenario.offloaded_layers));
  note_if(scenario.phase == Scenario::Phase::kTrain,
          "training keeps all activations, stores attention's scores block by block in the backward pass, and ends "
          "with Adam");
  return notes;
}

std::vector<Job::Figure> model_figures(const ModelConfig& model, const Scenario& scenario, const ModelGraph& counts,
                                       Bytes memory, double seconds, double peak_work) {
  const auto real = [](std::uint64_t count) { return static_cast<double>(count); };
  std::vector<Job::Figure> figures;
  const auto add = [&figures](std::string key, double value, std::string text) {
    figures.push_back({std::move(key), value, std::move(text)});
  };
  double tokens = real(scenario.batch * scenario.context);
  if (scenario.phase == Scenario::Phase::kPrefill) {
    add("time_to_first_token_us", seconds * 1e6, fmt::format("{:.4g} ms to the first token", seconds * 1e3));
    const std::uint64_t passes = ceil_div(scenario.padded, scenario.chunk);
    tokens += real(scenario.decodes * passes);
    if (scenario.decodes > 0) {
      const double gap = seconds / real(passes);
      add("time_per_token_us", gap * 1e6, fmt::format("{:.4g} ms a token for each decoding sequence", gap * 1e3));
    }
  } else if (scenario.phase == Scenario::Phase::kDecode) {
    const double gap = seconds / scenario.tokens_per_step();
    tokens = real(scenario.batch) * scenario.tokens_per_step();
    add("time_per_token_us", gap * 1e6, fmt::format("{:.4g} ms a token for each sequence", gap * 1e3));
    if (!scenario.tree.empty()) {
      add("tokens_per_step", scenario.tokens_per_step(),
          fmt::format("{:.3f} tokens a step are accepted, on average", scenario.tokens_per_step()));
    }
  }
  add("tokens_per_second", tokens / seconds, fmt::format("{:.6g} tokens a second", tokens / seconds));
  const double lost = counts.routed > 0 ? real(counts.dropped) / real(counts.routed) : 0;
  const double mfu = useful_flops(model, scenario, 1 - lost) / peak_work;
  add("mfu", mfu, fmt::format("MFU {:.1f}%", 100 * mfu));
  add("memory_needed_bytes", memory.real(),
      fmt::format("{} of device memory on each chip", approximate_size(memory.real())));
  if (model.experts > 0) {
    add("dropped_tokens", real(counts.dropped),
        fmt::format("{} tokens dropped by experts, {:.1f}% of those routed in all layers", counts.dropped, 100 * lost));
  }
  return figures;
}

Job plan_model(const std::filesystem::path& path, const WorkloadRequest& request, const PlatformConfig& platform) {
  const ModelConfig model = read_model_config(path);
  const Scenario scenario = Scenario::from(request, model);
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  require(tpu != nullptr ? tpu->core.vpu.has_value() : std::holds_alternative<GpuConfig>(platform), path.string(),
          "a language model needs a GPU, or a TPU with a vector unit; try -p tpu-v5e");
  ModelGraph built = model_graph(model, scenario);
  require_fit(built.graph, model, scenario, platform);
  Job job = compile(std::exchange(built.graph, {}), request, platform);
  job.name = path.filename().string();
  job.summary = scenario_summary(model, scenario);
  std::ranges::copy(scenario_notes(model, scenario), std::back_inserter(job.notes));
  job.figures = [=, memory = device_bytes_of(job)](double seconds, double peak_work) {
    return model_figures(model, scenario, built, memory, seconds, peak_work);
  };
  return job;
}

}  // namespace

std::vector<Workload::Option> model_options() {
  std::vector<Workload::Option> options = Scenario::options();
  std::ranges::copy(compile_options(), std::back_inserter(options));
  return options;
}

std::vector<std::string_view> model_figure_keys() {
  return {"time_to_first_token_us", "time_per_token_us", "tokens_per_second", "tokens_per_step", "mfu",
          "memory_needed_bytes",    "dropped_tokens"};
}

Workload model_workload(const std::filesystem::path& path) {
  return {.name = "a language model",
          .about = "a Hugging Face config.json; timing only",
          .options = model_options(),
          .inputs = {},
          .kernels = {},
          .plan = [path](const WorkloadRequest& request,
                         const PlatformConfig& platform) { return plan_model(path, request, platform); },
          .runs_on_slices = true};
}

}  // namespace systole::compiler::llm
