#pragma once

#include <systole/compiler/passes/attention_space.hpp>

namespace systole::compiler {

/// A query sees the keys up to `ahead` after its own place, and of those only the last `window`, if there is one.
struct CausalMask {
  std::size_t query_axis;
  std::uint64_t ahead;
  std::optional<std::uint64_t> window;
};

/// Recognises a mask that is key <= query + c, perhaps with key >= query - d. `shows` is its value where a key is seen.
/// Each query must see a key, since one that sees none takes the mean of all.
std::optional<CausalMask> as_causal_mask(AttentionSpace& space, const Traced& mask, bool shows);

}  // namespace systole::compiler
