#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/compiler/llm/scenario.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>

namespace systole::compiler::llm {
namespace {

constexpr std::uint64_t kMostTokens = 1U << 24U;
constexpr std::uint64_t kMostDraftTokens = 256;
constexpr std::uint64_t kMostLayerPasses = 8192;

class ModelOptions {
 public:
  explicit ModelOptions(const WorkloadRequest& request) : request_(request) {}

  std::string word(const std::string& option, const std::string& fallback) const {
    return request_.has(option) ? lower_case(trimmed(request_.options.at(option))) : fallback;
  }

  std::uint64_t count(const std::string& option, std::uint64_t fallback) const {
    return request_.has(option) ? request_.size(option, {}) : fallback;
  }

  double ratio(const std::string& option, double fallback, double most) const {
    const double value =
        request_.has(option) ? in_context("--" + option, [&] { return parse_ratio(word(option, "")); }) : fallback;
    require(value <= most, "--" + option, fmt::format("it may be at most {}", most));
    return value;
  }

  /// With x or commas between them.
  std::vector<std::uint64_t> counts(const std::string& option) const {
    std::vector<std::uint64_t> all;
    const std::string text = word(option, "");
    for (std::size_t start = 0; request_.has(option) && start <= text.size();) {
      const std::size_t end = std::min(text.find_first_of("x,", start), text.size());
      all.push_back(in_context("--" + option, [&] { return parse_count(text.substr(start, end - start)); }));
      require(all.back() >= 1 && all.back() <= kMostTokens, "--" + option,
              fmt::format("each must be from 1 to {}", kMostTokens));
      start = end + 1;
    }
    return all;
  }

  void only_if(bool allowed, std::initializer_list<const char*> options, std::string_view what) const {
    for (const char* option : options) {
      require(allowed || !request_.has(option), fmt::format("--{}", option), fmt::format("it needs {}", what));
    }
  }

 private:
  const WorkloadRequest& request_;
};

Parallelism parallelism_of(const WorkloadRequest& request, const ModelConfig& model, const Scenario& scenario) {
  const ModelOptions options(request);
  const std::uint64_t chips = request.slice.chips();
  const std::uint64_t expert = options.count("expert-parallel", 1);
  std::uint64_t tensor =
      options.count("tensor-parallel", std::max<std::uint64_t>(chips / expert / options.count("data-parallel", 1), 1));
  if (!request.has("tensor-parallel") && !request.has("data-parallel")) {
    // Training gives each sequence as few chips as it can, and inference as many.
    const bool trains = scenario.phase == Scenario::Phase::kTrain;
    const std::uint64_t share = tensor;
    for (std::uint64_t tried = 1; tried <= share; ++tried) {
      const bool works = share % tried == 0 && shares_heads(model, tried);
      tensor = works ? tried : tensor;
      if (works && trains && (!request.has("batch") || scenario.batch % (chips / tried) == 0)) {
        break;
      }
    }
  }
  const std::uint64_t data = options.count("data-parallel", std::max<std::uint64_t>(chips / expert / tensor, 1));
  if (std::max({data, expert, tensor}) > chips || data * expert * tensor != chips) {
    throw InputError(
        fmt::format("--data-parallel {} x --expert-parallel {} x --tensor-parallel {} must be the number of chips, "
                    "which is {}; --slice sets that",
                    data, expert, tensor, chips));
  }
  require(shares_heads(model, tensor), "--tensor-parallel",
          fmt::format("{} chips cannot share {} heads, with {} of keys and values, evenly", tensor, model.heads,
                      model.kv_heads));
  require(model.experts % expert == 0, "--expert-parallel",
          fmt::format("it must divide the {} experts", model.experts));
  return {static_cast<std::uint32_t>(data), static_cast<std::uint32_t>(expert), static_cast<std::uint32_t>(tensor)};
}

void read_lengths(const ModelOptions& options, const ModelConfig& model, Scenario& scenario) {
  constexpr std::uint64_t kUsualContext = 2048;
  scenario.context = options.count("context", model.rotary ? kUsualContext : std::min(kUsualContext, model.positions));
  std::vector<std::uint64_t> buckets = options.counts("buckets");
  std::ranges::sort(buckets);
  const auto bucket = std::ranges::lower_bound(buckets, scenario.context);
  require(buckets.empty() || bucket != buckets.end(), "--buckets",
          fmt::format("none holds a context of {}", scenario.context));
  scenario.padded = buckets.empty() ? scenario.context : *bucket;
  require(model.rotary || scenario.padded <= model.positions, "--context",
          fmt::format("the model has only {} learned positions", model.positions));
  scenario.page_size = options.count("page-size", 0);
  scenario.chunk = std::min(options.count("chunk", scenario.padded), scenario.padded);
  scenario.decodes = options.count("decodes", 0);
  require(std::max(scenario.padded, scenario.page_size) <= kMostTokens, "--context and --page-size",
          fmt::format("they may be at most {}", kMostTokens));
  require((scenario.phase == Scenario::Phase::kDecode ? 1 : scenario.chunk) * scenario.batch + scenario.decodes <=
              kMostTokens,
          "--batch", fmt::format("one pass may have at most {} tokens", kMostTokens));
  require(ceil_div(scenario.padded, scenario.chunk) * scenario.layers <= kMostLayerPasses, "--chunk",
          fmt::format("chunks times layers may be at most {}; use larger chunks, or --layers", kMostLayerPasses));
}

void read_tree(const ModelOptions& options, Scenario& scenario) {
  scenario.tree = options.counts("tree");
  scenario.acceptance = options.ratio("acceptance", 0, 1);
  std::uint64_t level = 1;
  std::uint64_t tokens = 0;
  for (const std::uint64_t children : scenario.tree) {
    tokens += level *= children;
    require(tokens <= kMostDraftTokens, "--tree", fmt::format("it may have at most {} tokens", kMostDraftTokens));
  }
}

}  // namespace

std::vector<std::vector<std::uint32_t>> Parallelism::groups(std::uint32_t size, std::uint32_t apart) const {
  std::vector<std::vector<std::uint32_t>> all(chips() / size);
  for (std::uint32_t rank = 0; rank < chips(); ++rank) {
    all[rank / (size * apart) * apart + rank % apart].push_back(rank);
  }
  return all;
}

bool shares_heads(const ModelConfig& model, std::uint64_t chips) {
  return model.heads % chips == 0 && (model.kv_heads % chips == 0 || chips % model.kv_heads == 0);
}

std::vector<Workload::Option> Scenario::options() {
  return {
      {"phase", "NAME", "prefill (the default), decode or train"},
      {"batch", "N", "sequences, on all chips together (default 1 for each copy of the model)"},
      {"context", "N", "tokens in each sequence (default 2048)"},
      {"layers", "N", "run only the first N layers, without the embedding and the output layer"},
      {"weights", "TYPE", "bf16 (the default) or int8"},
      {"data-parallel", "N", "copies of the model on the slice"},
      {"tensor-parallel", "N", "chips that share each layer's heads and columns"},
      {"expert-parallel", "N", "chips that share each layer's experts"},
      {"page-size", "N", "keep keys and values in pages of N tokens"},
      {"chunk", "N", "prefill N tokens of each prompt at a time"},
      {"decodes", "N", "other sequences, which each gain a token with every chunk"},
      {"buckets", "N,N...", "pad the context to the next of these lengths"},
      {"capacity-factor", "X", "an expert takes X times its even share of tokens, and drops the rest"},
      {"skew", "X", "expert i is chosen in proportion to 1 / i^X (default 0)"},
      {"tree", "NxN...", "verify a tree of draft tokens, with these numbers of children at each depth"},
      {"acceptance", "X", "the chance that a draft token is right, if its parent is"},
      {"offload", "X", "the share of layers whose keys and values stay in the host's memory"},
  };
}

Scenario Scenario::from(const WorkloadRequest& request, const ModelConfig& model) {
  const ModelOptions options(request);
  Scenario scenario;
  const std::string phase = options.word("phase", "prefill");
  require(phase == "prefill" || phase == "decode" || phase == "train", "--phase",
          in_quotes(phase) + " is not prefill, decode or train");
  scenario.phase = phase == "prefill" ? Phase::kPrefill : phase == "decode" ? Phase::kDecode : Phase::kTrain;
  options.only_if(phase == "prefill", {"chunk", "decodes"}, "--phase prefill");
  options.only_if(phase == "decode", {"tree", "offload"}, "--phase decode");
  options.only_if(phase != "train", {"page-size"}, "--phase prefill or decode");
  options.only_if(request.has("tree"), {"acceptance"}, "--tree");
  options.only_if(request.has("acceptance"), {"tree"}, "--acceptance");
  options.only_if(model.experts > 0, {"expert-parallel", "capacity-factor", "skew"}, "a model with experts");

  const std::string weights = options.word("weights", "bf16");
  require(weights == "bf16" || weights == "int8" || weights == "i8", "--weights",
          in_quotes(weights) + " is not bf16 or int8");
  scenario.int8_weights = weights != "bf16";
  require(!scenario.int8_weights || phase != "train", "--weights", "training needs bf16");
  scenario.whole = !request.has("layers");
  scenario.layers = options.count("layers", model.layers.size());
  require(scenario.layers <= model.layers.size(), "--layers", fmt::format("the model has {}", model.layers.size()));
  scenario.batch = options.count("batch", 1);
  scenario.parallel = parallelism_of(request, model, scenario);
  const std::uint64_t replicas = scenario.parallel.replicas();
  scenario.batch = options.count("batch", replicas);
  read_lengths(options, model, scenario);
  require(scenario.batch % replicas == 0 && scenario.decodes % replicas == 0,
          scenario.batch % replicas == 0 ? "--decodes" : "--batch",
          fmt::format("it must be a multiple of {}, the data-parallel and expert-parallel ranks", replicas));
  read_tree(options, scenario);
  scenario.offloaded_layers = static_cast<std::uint64_t>(
      std::ceil(options.ratio("offload", 0, 1) * static_cast<double>(scenario.layers) - 1e-9));
  if (request.has("capacity-factor")) {
    scenario.capacity_factor = options.ratio("capacity-factor", 0, 1024);
    require(*scenario.capacity_factor > 0, "--capacity-factor", "it must be more than 0");
  }
  scenario.skew = options.ratio("skew", 0, 8);
  scenario.seed = request.seed;
  return scenario;
}

std::vector<std::uint64_t> Scenario::tree_parents() const {
  std::vector<std::uint64_t> parents{0};
  std::uint64_t first = 0;
  for (const std::uint64_t children : tree) {
    for (const std::uint64_t end = parents.size(); first < end; ++first) {
      parents.insert(parents.end(), children, first);
    }
  }
  return parents;
}

double Scenario::tokens_per_step() const {
  double reached = 1;
  double tokens = 1;
  for (const std::uint64_t children : tree) {
    tokens += reached *= 1 - std::pow(1 - acceptance, static_cast<double>(children));
  }
  return tokens;
}

}  // namespace systole::compiler::llm
