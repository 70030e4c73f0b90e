#pragma once

#include <cstdint>
#include <random>
#include <systole/compiler/llm/scenario.hpp>
#include <vector>

namespace systole::compiler::llm {

/// Where one pass of one layer sends its tokens. A timing-only run has no scores to choose by, so it is drawn.
struct Routing {
  std::uint64_t capacity = 0;  ///< The rows that each replica sends to each expert, padding included.
  std::uint64_t active = 0;    ///< The experts of a chip that get tokens, on the chip with most.
  std::uint64_t dropped = 0;   ///< Pairs of token and expert, of all replicas.

  // The first replica's. Padding repeats token 0, and a dropped token reads row 0.
  std::vector<std::int32_t> token_of_row{};   ///< [expert groups, active, capacity]
  std::vector<std::int32_t> row_of_choice{};  ///< [experts per token, tokens]
};

Routing draw_routing(const ModelConfig& model, const Scenario& scenario, std::uint64_t tokens, std::mt19937_64& random);

}  // namespace systole::compiler::llm
