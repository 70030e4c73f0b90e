#pragma once

#include <systole/compiler/tpu/emitter.hpp>
#include <systole/compiler/tpu/formula.hpp>

namespace systole::compiler::tpu {

/// As a MapStep.
struct MapWork {
  Shape shape;
  std::size_t reduced = 0;
  Formula formula;
  Place out;
};

struct MapTiles {
  Shape box{};  ///< Over the axes that are left once neighbours have been joined.
  bool by_dma = false;
};

/// Of any size.
MapTiles run_map(Emitter& emitter, MapWork work, Share share = {});

}  // namespace systole::compiler::tpu
