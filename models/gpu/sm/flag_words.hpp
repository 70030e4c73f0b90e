#pragma once

#include <systole/sm/targets.hpp>

// A low-latency protocol sends flags and data in one store. So in a timing-only run, a buffer that had values until an
// ordered store put unknown words in it keeps its other words for ordered loads.
namespace systole::sm {

/// Does the store, and says so, if it is one of those. Any other write leaves such a buffer no values at all.
bool store_words(const Issue& issue, const ptx::Store& store, const Target& target, const Access& access);

/// Fills those outputs of a load that have values, and gives a bit for each.
unsigned load_words(const Issue& issue, const ptx::Load& load, const Target& target, const Access& access);

}  // namespace systole::sm
