#pragma once

#include <cstdint>
#include <optional>
#include <systole/compiler/llm/model_config.hpp>
#include <systole/host/workload.hpp>
#include <vector>

namespace systole::compiler::llm {

/// How a slice's ranks share a model. Those of a tensor group are neighbours, then those of an expert group.
struct Parallelism {
  std::uint32_t data = 1;
  std::uint32_t expert = 1;
  std::uint32_t tensor = 1;

  std::uint32_t chips() const { return data * expert * tensor; }
  std::uint32_t replicas() const { return data * expert; }  ///< Each has its own sequences.

  /// Groups of `size` ranks that are `apart` apart, which together hold all.
  std::vector<std::vector<std::uint32_t>> groups(std::uint32_t size, std::uint32_t apart) const;
};

/// What a user asked of a model.
struct Scenario {
  enum class Phase : std::uint8_t { kPrefill, kDecode, kTrain };

  Phase phase = Phase::kPrefill;
  std::uint64_t batch = 1;    ///< Sequences, on all chips together.
  std::uint64_t context = 0;  ///< Tokens in each. A decode's last is the new one.
  std::uint64_t padded = 0;   ///< The same, up to its bucket.
  std::uint64_t layers = 0;
  bool whole = true;  ///< With the embedding and the output layer.
  bool int8_weights = false;
  Parallelism parallel{};

  std::uint64_t page_size = 0;
  std::uint64_t chunk = 0;    ///< Of each prompt, in one pass of a prefill.
  std::uint64_t decodes = 0;  ///< Other sequences, which gain a token in each of those passes.
  std::uint64_t offloaded_layers = 0;

  std::optional<double> capacity_factor{};
  double skew = 0;
  std::uint64_t seed = 0;

  std::vector<std::uint64_t> tree{};  ///< The children of each draft token, by depth.
  double acceptance = 0;

  /// Throws InputError for options that make no sense together, or for this model or slice.
  static Scenario from(const WorkloadRequest& request, const ModelConfig& model);
  static std::vector<Workload::Option> options();

  /// Each node's parent, root first. The root is its own.
  std::vector<std::uint64_t> tree_parents() const;

  /// The tokens that a sequence gains in one decode step, on average.
  double tokens_per_step() const;
};

/// Whether that many chips can share each layer's heads.
bool shares_heads(const ModelConfig& model, std::uint64_t chips);

}  // namespace systole::compiler::llm
