#include <algorithm>
#include <cmath>
#include <numeric>
#include <systole/compiler/llm/routing.hpp>

namespace systole::compiler::llm {
namespace {

/// Each token's different experts, in turn.
std::vector<std::size_t> draw_choices(const std::vector<double>& weights, std::uint64_t tokens, std::uint64_t each,
                                      std::mt19937_64& random) {
  std::vector<std::size_t> choices;
  choices.reserve(tokens * each);
  for (std::uint64_t token = 0; token < tokens; ++token) {
    std::vector<double> left = weights;
    for (std::uint64_t choice = 0; choice < each; ++choice) {
      double rest = static_cast<double>(random() >> 11U) * 0x1p-53 * std::accumulate(left.begin(), left.end(), 0.0);
      std::size_t chosen = 0;
      for (std::size_t expert = 0; expert < left.size() && rest >= 0; ++expert) {
        chosen = left[expert] > 0 ? expert : chosen;
        rest -= left[expert];
      }
      left[chosen] = 0;
      choices.push_back(chosen);
    }
  }
  return choices;
}

}  // namespace

Routing draw_routing(const ModelConfig& model, const Scenario& scenario, std::uint64_t tokens,
                     std::mt19937_64& random) {
  std::vector<double> weights(model.experts);
  for (std::size_t expert = 0; expert < weights.size(); ++expert) {
    weights[expert] = std::pow(static_cast<double>(expert + 1), -scenario.skew);
  }
  const std::uint64_t each = model.experts_per_token;
  const double even = static_cast<double>(tokens * each) / static_cast<double>(model.experts);
  const auto limit =
      scenario.capacity_factor ? static_cast<std::uint64_t>(std::ceil(*scenario.capacity_factor * even)) : tokens;
  Routing routing{.capacity = scenario.capacity_factor ? std::min(limit, tokens) : 0};
  const std::uint64_t on_a_chip = model.experts / scenario.parallel.expert;
  std::vector<std::size_t> first_choices;
  std::vector<std::uint64_t> slot(model.experts);  // Among its chip's active experts, for the first replica.
  std::vector<bool> used;
  for (std::uint32_t replica = scenario.parallel.replicas(); replica-- > 0;) {
    first_choices = draw_choices(weights, tokens, each, random);
    std::vector<std::uint64_t> loads(model.experts);
    std::ranges::for_each(first_choices, [&](std::size_t expert) { ++loads[expert]; });
    if ((replica + 1) % scenario.parallel.expert == 0) {
      used.assign(model.experts, false);
    }
    for (std::uint64_t expert = 0, active = 0; expert < model.experts; ++expert) {
      routing.capacity = std::max(routing.capacity, std::min(loads[expert], limit));
      routing.dropped += loads[expert] - std::min(loads[expert], limit);
      used[expert] = used[expert] || loads[expert] > 0;
      slot[expert] = active = expert % on_a_chip == 0 ? 0 : active;
      routing.active = std::max(routing.active, active += used[expert] ? 1U : 0U);
    }
  }
  routing.token_of_row.resize(scenario.parallel.expert * routing.active * routing.capacity);
  routing.row_of_choice.resize(each * tokens);
  std::vector<std::uint64_t> filled(model.experts);
  for (std::size_t i = 0; i < first_choices.size(); ++i) {
    if (const std::size_t expert = first_choices[i]; filled[expert] < routing.capacity) {
      const std::uint64_t row =
          (expert / on_a_chip * routing.active + slot[expert]) * routing.capacity + filled[expert]++;
      routing.token_of_row[row] = static_cast<std::int32_t>(i / each);
      routing.row_of_choice[i % each * tokens + i / each] = static_cast<std::int32_t>(row);
    }
  }
  return routing;
}

}  // namespace systole::compiler::llm
