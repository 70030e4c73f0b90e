#pragma once

#include <map>
#include <string>
#include <systole/compiler/tpu/emitter.hpp>
#include <systole/compiler/tpu/formula.hpp>
#include <systole/compiler/tpu/product_tiles.hpp>

namespace systole::compiler::tpu {

/// One core's view of a plan, for one step.
struct StepContext {
  Emitter& emitter;
  const Plan& plan;
  std::span<const Home> homes;  ///< By buffer.
  std::map<ProductFacts, ProductTiles>& chosen_tiles;
  Share share;

  /// Its shift, if it has one, is fetched.
  Place place(const View& view) const;

  /// Dense, from that element on.
  Place place(Cell first, const Shape& shape) const;

  /// Over so many axes. It keeps any kProduct.
  Formula formula(const Expression& expression, std::size_t rank) const;
};

// Each gives the core its share of the commands, and says how the step is tiled.
std::string emit(const StepContext& context, const MapStep& step);
std::string emit(const StepContext& context, const ProductStep& step);
std::string emit(const StepContext& context, const AttentionStep& step);
std::string emit(const StepContext& context, const GatherStep& step);
std::string emit(const StepContext& context, const ScatterStep& step);

}  // namespace systole::compiler::tpu
