#pragma once

#include <bit>
#include <systole/ptx/instruction.hpp>

namespace systole::ptx::memory {

/// Sets each active lane of the only output, whose lanes are of type T, to `value_of(lane)`.
template <class T, class Function>
void set_each_lane(const Instruction& instruction, const Lanes& lanes, const Function& value_of) {
  T* output = lanes.at<T>(instruction.outputs[0]);
  for (LaneMask left = lanes.active; left != 0; left &= left - 1) {
    const auto lane = static_cast<unsigned>(std::countr_zero(left));
    output[lane] = value_of(lane);
  }
}

}  // namespace systole::ptx::memory
