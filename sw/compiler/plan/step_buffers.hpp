#pragma once

#include <functional>
#include <systole/compiler/plan/plan.hpp>

namespace systole::compiler {

enum class BufferUse : std::uint8_t {
  kData,
  kSteering,  ///< It gives an address or decides a jump.
  kResult,
};

/// Every mention of a buffer in a step.
void for_each_buffer(Step& step, const std::function<void(BufferId&, BufferUse)>& visit);

}  // namespace systole::compiler
