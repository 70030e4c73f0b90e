#pragma once

#include <systole/sm/warp.hpp>

namespace systole::sm {

/// Lanes on different paths may meet at different shuffles, votes or reductions, if those are of one kind. If all that
/// the active lanes wait for have done so, this makes the exchange, moves them all past it, and returns true.
bool exchange_across_paths(Warp& warp);

}  // namespace systole::sm
