#pragma once

#include <systole/compiler/stablehlo/operations/rules.hpp>

namespace systole::compiler::stablehlo {

/// A region that combines two sets of scalars into one.
struct Reducer {
  std::optional<ScalarOp> op{};  ///< If that is all it does, and Builder::reduce takes it.
  std::function<Arrays(const Arrays&, const Arrays&)> combine{};
};

Reducer reducer_of(const Call& call, std::size_t region);

/// A region's operations on a line, for telling well-known ones. Values are numbered from its first argument.
std::string outline_of(const Region& region);

/// The operands of a reduce or a reduce_window, in the types of its region.
struct Reduction {
  Arrays inputs;
  Arrays initial;
  Reducer reducer;
};

Reduction reduction_of(const Call& call);

/// Over those axes of arrays of one shape. The initial scalars may be left out if there is something to reduce.
Arrays reduced(Builder& builder, const Arrays& inputs, const Axes& axes, const Reducer& reducer,
               const Arrays& initial = {});

}  // namespace systole::compiler::stablehlo
