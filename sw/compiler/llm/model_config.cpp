#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/compiler/llm/model_config.hpp>
#include <systole/config/text_file.hpp>

namespace systole::compiler::llm {
namespace {

constexpr Bytes kLargestConfig = 4_MiB;
constexpr int kDeepestConfig = 32;
constexpr std::uint64_t kLargestCount = 1U << 24U;
constexpr std::uint64_t kMostLayers = 1024;

class ConfigKeys {
 public:
  explicit ConfigKeys(const nlohmann::json& object) : object_(object) {}

  /// Null counts as absent.
  const nlohmann::json* find(const std::string& key) const {
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  double number(const std::string& key, double fallback) const {
    const nlohmann::json* value = find(key);
    require(value == nullptr || value->is_number(), in_quotes(key), "it must be a number");
    return value == nullptr ? fallback : value->get<double>();
  }

  std::uint64_t count(const std::string& key, std::optional<std::uint64_t> fallback = {}) const {
    if (find(key) == nullptr) {
      require(fallback.has_value(), in_quotes(key), "it is missing");
      return *fallback;
    }
    const double value = number(key, 0);
    const double least = fallback == 0U ? 0 : 1;
    require(value >= least && value <= kLargestCount && value == std::floor(value), in_quotes(key),
            fmt::format("it must be a whole number from {} to {}, not {}", least, kLargestCount, value));
    return static_cast<std::uint64_t>(value);
  }

  bool flag(const std::string& key, bool fallback) const {
    const nlohmann::json* value = find(key);
    require(value == nullptr || value->is_boolean(), in_quotes(key), "it must be true or false");
    return value == nullptr ? fallback : value->get<bool>();
  }

  std::string text(const std::string& key, const std::string& fallback) const {
    const nlohmann::json* value = find(key);
    require(value == nullptr || value->is_string(), in_quotes(key), "it must be text");
    return value == nullptr ? fallback : value->get<std::string>();
  }

  /// The library leaves out keys that have its default, and writes null to switch a thing off.
  double unless_null(const std::string& key, double fallback) const {
    return number(key, object_.contains(key) ? 0 : fallback);
  }

 private:
  const nlohmann::json& object_;
};

ModelConfig::Activation activation_named(const std::string& name) {
  if (name == "silu" || name == "swish") {
    return ModelConfig::Activation::kSilu;
  }
  require(name.starts_with("gelu") || name == "relu", in_quotes(name), "the activations are silu, gelu and relu");
  return name == "relu" ? ModelConfig::Activation::kRelu : ModelConfig::Activation::kGelu;
}

void read_layers(const ConfigKeys& keys, const std::string& key, ModelConfig& model) {
  const std::uint64_t count = keys.count(key);
  require(count <= kMostLayers, in_quotes(key), fmt::format("it may be at most {}", kMostLayers));
  model.layers.resize(count);
}

void read_gpt2(const ConfigKeys& keys, ModelConfig& model) {
  read_layers(keys, "n_layer", model);
  model.hidden = keys.count("n_embd");
  model.kv_heads = model.heads = keys.count("n_head");
  require(model.hidden % model.heads == 0, "\"n_head\"", "it must divide n_embd");
  model.head_dim = model.hidden / model.heads;
  model.mlp = keys.count("n_inner", 4 * model.hidden);
  model.vocabulary = keys.count("vocab_size", 50257);
  model.positions = keys.count("n_positions", 1024);
  model.activation = activation_named(keys.text("activation_function", "gelu_new"));
  model.gated = model.rotary = false;
  model.layer_norm = model.qkv_bias = model.out_bias = model.mlp_bias = true;
  model.tied_embeddings = keys.flag("tie_word_embeddings", true);
  require(!keys.flag("add_cross_attention", false), "\"add_cross_attention\"", "only decoders are supported");
}

void read_windows(const ConfigKeys& keys, ModelConfig& model) {
  const bool qwen = model.family.starts_with("qwen");
  const bool alternates = model.family == "gemma2" || model.family.starts_with("gemma3");
  const bool windowed = qwen ? keys.flag("use_sliding_window", false) : alternates || model.family.starts_with("mi");
  if (!windowed || keys.unless_null("sliding_window", model.family == "mixtral" ? 0 : 1) == 0) {
    return;
  }
  const std::uint64_t window = keys.count("sliding_window", 4096);
  const std::uint64_t period = keys.count("sliding_window_pattern", model.family == "gemma2" ? 2 : 6);
  const std::uint64_t first = qwen ? keys.count("max_window_layers", 0) : 0;
  const nlohmann::json* types = keys.find("layer_types");
  require(types == nullptr || (types->is_array() && types->size() == model.layers.size()), "\"layer_types\"",
          "it must list every layer");
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    const bool by_rule = alternates ? (i + 1) % period != 0 : i >= first;
    model.layers[i].window = (types != nullptr ? (*types)[i] == "sliding_attention" : by_rule) ? window : 0;
  }
}

void read_experts(const ConfigKeys& keys, ModelConfig& model) {
  const bool mixtral = model.family == "mixtral";
  model.experts = keys.count(mixtral ? "num_local_experts" : "num_experts");
  model.experts_per_token = keys.count("num_experts_per_tok");
  require(model.experts_per_token <= std::min<std::uint64_t>(model.experts, 64), "\"num_experts_per_tok\"",
          "it may be at most 64, and the number of experts");
  model.expert_mlp = mixtral ? model.mlp : keys.count("moe_intermediate_size");
  model.shared_expert_mlp = keys.count("shared_expert_intermediate_size", 0);
  const std::uint64_t period = keys.count("decoder_sparse_step", 1);
  const nlohmann::json* dense = keys.find("mlp_only_layers");
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    model.layers[i].has_experts =
        (i + 1) % period == 0 && (dense == nullptr || std::count(dense->begin(), dense->end(), i) == 0);
  }
}

void read_llama_like(const ConfigKeys& keys, ModelConfig& model) {
  const std::string& family = model.family;
  const bool gemma = family.starts_with("gemma");
  const bool gemma3 = family.starts_with("gemma3");
  read_layers(keys, "num_hidden_layers", model);
  model.hidden = keys.count("hidden_size");
  model.heads = keys.count("num_attention_heads", gemma3 ? std::optional<std::uint64_t>(8) : std::nullopt);
  model.kv_heads = keys.count("num_key_value_heads", gemma3 ? 4 : model.heads);
  require(model.heads % model.kv_heads == 0, "\"num_key_value_heads\"", "it must divide num_attention_heads");
  require(gemma || keys.find("head_dim") != nullptr || model.hidden % model.heads == 0, "\"num_attention_heads\"",
          "it must divide hidden_size, unless there is a head_dim");
  model.head_dim = keys.count("head_dim", gemma ? 256 : model.hidden / model.heads);
  require(model.head_dim % 2 == 0, "\"head_dim\"", "rotary positions need an even one");
  model.mlp = keys.count("intermediate_size");
  model.vocabulary = keys.count("vocab_size", gemma3 ? std::optional<std::uint64_t>(262208) : std::nullopt);
  model.positions = keys.count("max_position_embeddings", 0);
  model.activation = activation_named(keys.text("hidden_activation", keys.text("hidden_act", gemma ? "gelu" : "silu")));
  model.out_bias = keys.flag("attention_bias", false);
  model.qkv_bias = model.out_bias || family.starts_with("qwen2");
  model.mlp_bias = keys.flag("mlp_bias", false);
  model.tied_embeddings = keys.flag("tie_word_embeddings", gemma);
  model.norm_after = gemma && family != "gemma";
  model.qk_norm = gemma3 || family.starts_with("qwen3");
  model.score_cap = static_cast<float>(keys.unless_null("attn_logit_softcapping", family == "gemma2" ? 50 : 0));
  model.logit_cap = static_cast<float>(keys.unless_null("final_logit_softcapping", family == "gemma2" ? 30 : 0));
  read_windows(keys, model);
  if (family == "mixtral" || family.ends_with("_moe")) {
    read_experts(keys, model);
  }
}

nlohmann::json parsed_config(const std::string& text) {
  try {
    return nlohmann::json::parse(
        text,
        [](int depth, nlohmann::json::parse_event_t, nlohmann::json&) {
          require(depth <= kDeepestConfig, "not a model's config", "it is nested too deeply");
          return true;
        },
        true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(fmt::format("not valid JSON: {}", one_line(what.substr(what.find(']') + 1, 200))));
  }
}

ModelConfig model_in(const nlohmann::json& whole) {
  const std::vector<std::string> families{"llama",     "mistral", "mixtral", "qwen2",       "qwen2_moe", "qwen3",
                                          "qwen3_moe", "gemma",   "gemma2",  "gemma3_text", "gpt2"};
  require(whole.is_object() && whole.contains("model_type"), "not a Hugging Face config.json",
          "it has no \"model_type\"");
  ModelConfig model;
  const ConfigKeys outer(whole);
  const nlohmann::json* inner = outer.find("text_config");
  const ConfigKeys keys(inner != nullptr ? *inner : whole);
  if (inner != nullptr) {
    model.notes.emplace_back("only the language model, in \"text_config\", is run");
  }
  if (outer.find("quantization_config") != nullptr) {
    model.notes.emplace_back("\"quantization_config\" is not modelled: --weights gives the weights' type");
  }
  if (keys.text("torch_dtype", keys.text("dtype", "")) == "float32") {
    model.notes.emplace_back("the file's type is float32, but the model is run in bf16");
  }
  model.family = lower_case(trimmed(keys.text("model_type", "")));
  if (std::ranges::count(families, model.family) == 0) {
    throw InputError(fmt::format("\"model_type\": {} is not supported (try {}){}; other models can be run as StableHLO",
                                 in_quotes(model.family), list_of(families), did_you_mean(model.family, families)));
  }
  if (model.family == "gpt2") {
    read_gpt2(keys, model);
  } else {
    read_llama_like(keys, model);
  }
  return model;
}

}  // namespace

ModelConfig read_model_config(const std::filesystem::path& path) {
  const std::string text = read_text_file(path, kLargestConfig);
  return in_context(path.string(), [&] { return model_in(parsed_config(text)); });
}

}  // namespace systole::compiler::llm
