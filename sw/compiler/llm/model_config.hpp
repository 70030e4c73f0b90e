#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace systole::compiler::llm {

/// A decoder-only language model, as far as it decides the work.
struct ModelConfig {
  enum class Activation : std::uint8_t { kSilu, kGelu, kRelu };

  struct Layer {
    std::uint64_t window = 0;  ///< The keys that a query sees; 0 for all.
    bool has_experts = false;
  };

  std::string family;  ///< The file's `model_type`.
  std::vector<Layer> layers;
  std::uint64_t hidden = 0;
  std::uint64_t heads = 0;
  std::uint64_t kv_heads = 0;
  std::uint64_t head_dim = 0;
  std::uint64_t mlp = 0;
  std::uint64_t vocabulary = 0;
  std::uint64_t positions = 0;  ///< The longest context that it was made for; 0 if the file does not say.

  std::uint64_t experts = 0;
  std::uint64_t experts_per_token = 0;
  std::uint64_t expert_mlp = 0;
  std::uint64_t shared_expert_mlp = 0;

  Activation activation = Activation::kSilu;
  bool gated = true;
  bool rotary = true;       ///< Or else positions are learned.
  bool layer_norm = false;  ///< In place of RMSNorm.
  bool norm_after = false;  ///< Of each block's output too.
  bool qk_norm = false;
  bool qkv_bias = false;
  bool out_bias = false;
  bool mlp_bias = false;
  bool tied_embeddings = false;
  float score_cap = 0;
  float logit_cap = 0;

  std::vector<std::string> notes;  ///< On what the file asks for that is not modelled.
};

/// Reads a Hugging Face config.json. Throws InputError that names the file and the key.
ModelConfig read_model_config(const std::filesystem::path& path);

}  // namespace systole::compiler::llm
