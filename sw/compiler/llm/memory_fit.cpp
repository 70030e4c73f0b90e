#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/compiler/llm/memory_fit.hpp>
#include <systole/compiler/llm/model_graph.hpp>
#include <systole/compiler/plan/storage.hpp>

namespace systole::compiler::llm {
namespace {

/// With every temporary in device memory.
Bytes bytes_needed(Graph graph) {
  Job job;
  add_buffers(job, make_plan(std::move(graph), {}));
  return device_bytes_of(job);
}

/// The squarest slice of that many chips, if the platform can form it.
std::optional<std::string> squarest_slice(std::uint32_t chips, const PlatformConfig& platform) {
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  std::vector<std::uint32_t> sizes(tpu != nullptr ? std::max(tpu->ici.ports / 2, 1U) : 1, 1);
  for (std::uint32_t factor = 2; chips > 1; ++factor) {
    for (; chips % factor == 0; chips /= factor) {
      *std::ranges::min_element(sizes) *= factor;
    }
  }
  const std::string name = fmt::format("{}", fmt::join(sizes, "x"));
  try {
    return tpu != nullptr ? slice_of(platform, name).name() : name;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// With as much tensor parallelism as can be, since that divides the most.
std::optional<Parallelism> best_sharing(const ModelConfig& model, const Scenario& scenario, std::uint32_t chips) {
  for (std::uint32_t tensor = chips; tensor >= 1; --tensor) {
    const std::uint32_t replicas = chips / tensor;
    if (chips % tensor == 0 && shares_heads(model, tensor) && scenario.batch % replicas == 0 &&
        scenario.decodes % replicas == 0) {
      const auto expert = static_cast<std::uint32_t>(model.experts > 0 ? std::gcd(model.experts, replicas) : 1);
      return Parallelism{replicas / expert, expert, tensor};
    }
  }
  return std::nullopt;
}

std::string advice_on_fit(const ModelConfig& model, Scenario scenario, const PlatformConfig& platform, Bytes needed) {
  constexpr std::uint32_t kMostChipsTried = 1024;
  const Bytes capacity = device_memory_of(platform);
  const double least = scenario.parallel.tensor * needed.real() / capacity.real() / 2;
  for (std::uint32_t chips = 2; chips <= kMostChipsTried; ++chips) {
    const auto sharing = chips >= least ? best_sharing(model, scenario, chips) : std::nullopt;
    // Beyond the ways to share one copy, only doubling is worth a try.
    const bool promising = sharing && (sharing->replicas() == 1 || std::has_single_bit(sharing->replicas()));
    if (const auto slice = promising ? squarest_slice(chips, platform) : std::nullopt) {
      scenario.parallel = *sharing;
      if (const Bytes then = bytes_needed(model_graph(model, scenario).graph); then <= capacity) {
        return fmt::format("--slice {} --tensor-parallel {}{} holds it, in {} on each chip", *slice, sharing->tensor,
                           sharing->expert > 1 ? fmt::format(" --expert-parallel {}", sharing->expert) : "",
                           approximate_size(then.real()));
      }
    }
  }
  return "no slice of this platform holds it; use a smaller --batch or --context, --layers, or a larger hbm.size";
}

}  // namespace

Bytes device_bytes_of(const Job& job) {
  Bytes bytes;
  for (const Buffer& buffer : job.buffers) {
    bytes += buffer.place == Buffer::Place::kHbm && !buffer.same_as ? buffer.size() : Bytes{};
  }
  return bytes;
}

void require_fit(const Graph& graph, const ModelConfig& model, const Scenario& scenario,
                 const PlatformConfig& platform) {
  const Bytes needed = bytes_needed(graph);
  if (const Bytes capacity = device_memory_of(platform); needed > capacity) {
    throw InputError(
        fmt::format("the model does not fit: it needs {} on each chip, {} more than the {} of device memory; {}",
                    approximate_size(needed.real()), approximate_size((needed - capacity).real()),
                    approximate_size(capacity.real()), advice_on_fit(model, scenario, platform, needed)));
  }
}

}  // namespace systole::compiler::llm
