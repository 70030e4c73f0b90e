// Calls, loops and branches.
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>

namespace systole::compiler::stablehlo {
namespace {

Arrays lower_call(const Call& call) {
  return call.lowering.call(call.lowering.module.function(call.operation.callee()), call.operands);
}

/// What the body gives back unchanged, as it does a scan's weights, stays where it is.
Arrays lower_while(const Call& call) {
  const Region& body = call.region(1);
  const std::size_t count = call.operands.size();
  require(!body.operations.empty() && body.operations.back().operands.size() == count && body.types.size() == count,
          "its body", "it must take and give as many values as the loop has");
  Axes changing;
  for (std::size_t i = 0; i < count; ++i) {
    if (body.operations.back().operands[i] != body.arguments[i]) {
      changing.push_back(i);
    }
  }
  const Carried state(call.builder, picked(body.types, changing));
  const auto read = [&] {
    Arrays all = call.operands;
    const Arrays changed = state.read();
    for (std::size_t i = 0; i < changing.size(); ++i) {
      all[changing[i]] = changed[i];
    }
    return all;
  };
  state.assign(picked(call.operands, changing));
  call.builder.begin_loop();
  call.lowering.enclosed([&] {
    const Arrays now = read();
    const Arrays goes_on = call.lowering.run(call.region(0), now);
    require(goes_on.size() == 1, "its condition", "it must give one i1");
    call.builder.break_unless(goes_on[0].low);
    state.assign(picked(call.lowering.run(body, now), changing));
  });
  call.builder.end();
  return read();
}

/// Exactly one of the conditions, one for each region, holds.
Arrays lower_branches(const Call& call, const std::vector<Lanes>& conditions) {
  Builder& builder = call.builder;
  Values made;
  for (const Lanes& condition : conditions) {
    made.push_back(condition.emit(builder));
    if (builder.known(made.back()) == 1.0) {
      return call.lowering.run(call.region(made.size() - 1), {});
    }
  }
  const Carried results(builder, call.operation.results);
  for (std::size_t branch = 0; branch < made.size(); ++branch) {
    builder.begin_if(made[branch]);
    call.lowering.enclosed([&] { results.assign(call.lowering.run(call.region(branch), {})); });
    builder.end();
  }
  return results.read();
}

Arrays lower_case_of(const Call& call) {
  require(call.operands[0].element.type == DataType::kI32 && !call.operation.regions.empty(), "a case",
          "it needs an i32 and a branch");
  const Lanes index(call.builder, call.operands[0].low);
  const auto last = static_cast<double>(call.operation.regions.size() - 1);
  std::vector<Lanes> conditions;
  for (std::size_t branch = 0; branch + 1 < call.operation.regions.size(); ++branch) {
    conditions.push_back(equal(index, static_cast<double>(branch)));
  }
  conditions.push_back((index < 0) | (index >= last));
  return lower_branches(call, conditions);
}

Arrays lower_if(const Call& call) {
  const Lanes condition(call.builder, call.operands[0].low);
  return lower_branches(call, {condition, ~condition});
}

Arrays pass_on(const Call& call) { return call.operands; }

}  // namespace

Rules control_rules() {
  return {{"func.call", Rule::kAnyNumber, lower_call, Rule::Kind::kPassing},
          {"stablehlo.composite", Rule::kAnyNumber, lower_call, Rule::Kind::kPassing},
          {"stablehlo.optimization_barrier", Rule::kAnyNumber, pass_on, Rule::Kind::kPassing},
          {"sdy.sharding_constraint", 1, pass_on, Rule::Kind::kPassing},
          {"sdy.reshard", 1, pass_on, Rule::Kind::kPassing},
          {"stablehlo.while", Rule::kAnyNumber, lower_while},
          {"stablehlo.case", 1, lower_case_of},
          {"stablehlo.if", 1, lower_if}};
}

}  // namespace systole::compiler::stablehlo
