#include <algorithm>
#include <systole/sm/grid.hpp>

namespace systole::sm {

Warp::Warp(Block& its_block, unsigned its_index)
    : code(&its_block.grid.code),
      steps(its_block.grid.code.steps()),
      scoreboard(its_block.grid.code.entries()),
      entry_of(its_block.grid.code.entry_of()),
      block(its_block),
      index(its_index),
      registers(its_block.grid.needs.warp_registers() / ptx::kLanes),
      file(its_block.grid.kernel().code.register_file.count()),
      local(its_block.grid.local_stride() * ptx::kLanes) {
  const unsigned threads = std::min(ptx::kLanes, block.grid.needs.threads - index * ptx::kLanes);
  alive = active = ptx::kAllLanes >> (ptx::kLanes - threads);
  // Instructions only read the constants.
  lanes.files = {file.data(), const_cast<std::byte*>(block.grid.kernel().code.constants.data())};
  lanes.shared = block.shared.bytes();
}

void Warp::select() {
  if (active != 0) {
    set_aside({pc, active});
  }
  const auto lowest = [this] {
    std::uint32_t found = ~0U;
    for (const Split& split : others) {
      found = split.wait == Wait::kNone ? std::min(found, split.pc) : found;
    }
    return found;
  };
  std::uint32_t next = lowest();
  if (next == ~0U && release(Wait::kYield, 0)) {
    next = lowest();
  }
  if (next != ~0U) {
    pc = next;
    std::erase_if(others, [this](const Split& split) {
      const bool joins = split.pc == pc && split.wait <= Wait::kLanes;
      active |= joins ? split.lanes : 0;
      return joins;
    });
  }
  meeting_pc = lowest();
}

bool Warp::release(Wait wait, std::uint32_t key) {
  bool any = false;
  for (Split& split : others) {
    if (split.wait == wait && split.key == key) {
      split.wait = Wait::kNone;
      meeting_pc = std::min(meeting_pc, split.pc);
      any = true;
    }
  }
  return any;
}

LaneMask Warp::waiting(Wait wait, std::uint32_t key) const {
  LaneMask found = 0;
  for (const Split& split : others) {
    found |= split.wait == wait && split.key == key ? split.lanes : 0;
  }
  return found;
}

}  // namespace systole::sm
