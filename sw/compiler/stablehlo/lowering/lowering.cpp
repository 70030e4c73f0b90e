#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/lowering/lowering.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>
#include <utility>

namespace systole::compiler::stablehlo {
namespace {

class PlacedError : public InputError {
 public:
  using InputError::InputError;
};

/// JAX starts the names inside a function afresh, so its caller's goes before them. Older versions give them whole.
std::string full_name(const std::string& caller, const std::string& own) {
  constexpr std::size_t kLongestCaller = 1000;
  if (caller.empty() || own.starts_with(caller.substr(0, caller.find('/')) + "/")) {
    return own;
  }
  return caller.size() > kLongestCaller ? caller : caller + "/" + own;
}

std::string element_text(Element element) {
  if (element.is_native() || element.is_long()) {
    return std::string(systole::name_of(element.type));
  }
  return fmt::format("{}{}", element.is_float() ? 'f' : element.is_signed() ? 'i' : 'u', element.bits);
}

}  // namespace

void Lowering::at(const Operation& operation, const std::function<void()>& action) const {
  try {
    action();
  } catch (const PlacedError&) {
    throw;
  } catch (const InputError& error) {
    throw PlacedError(fmt::format("{}:{}: {}: {}", module.path, operation.line, operation.name, error.what()));
  }
}

void Lowering::spend(std::size_t work) {
  work_ += work;
  if (std::max(work_, builder.size()) > kMostWork) {
    throw InputError(
        fmt::format("with its calls inlined, a module may have at most {} operations and operands", kMostWork));
  }
}

Arrays Lowering::call(const Function& function, const Arrays& arguments) {
  Arrays outer = std::exchange(frame_, Arrays(function.slots));
  std::string caller = std::exchange(caller_, label_.name);
  Arrays results = walk(function.definition.regions[0], arguments);
  caller_ = std::move(caller);
  frame_ = std::move(outer);
  return results;
}

Arrays Lowering::run(const Region& region, const Arrays& arguments) {
  return each_array(walk(region, arguments), [this](const Array& result) { return made_whole(builder, result); });
}

Arrays Lowering::run_as_called(const Region& region, const Arrays& arguments) {
  std::string caller = std::exchange(caller_, label_.name);
  Arrays results = run(region, arguments);
  caller_ = std::move(caller);
  return results;
}

void Lowering::enclosed(const std::function<void()>& action) {
  ++enclosures_;
  action();
  --enclosures_;
}

Arrays Lowering::at_each_element(const Arrays& arguments, const std::function<Arrays()>& action) {
  lanes_ = builder.shape(arguments.at(0).low);
  const Arrays results = action();
  const Shape shape = *std::exchange(lanes_, std::nullopt);
  return each_array(results, [&](const Array& result) {
    Array full = spread(builder, result, shape);
    require(builder.shape(full.low) == shape, "its region", "it must give scalars");
    return full;
  });
}

Arrays Lowering::apply(const Region& region, const Arrays& arguments) {
  return at_each_element(arguments, [&] { return walk(region, arguments); });
}

Arrays Lowering::apply(const Function& function, const Arrays& arguments) {
  return at_each_element(arguments, [&] { return call(function, arguments); });
}

Array Lowering::once(const Operation& operation, const std::function<Array()>& make) {
  if (const auto made = constants_.find(&operation); made != constants_.end()) {
    return made->second;
  }
  return enclosures_ == 0 ? constants_[&operation] = make() : make();
}

void Lowering::name_apart() {
  if (const unsigned count = label_.name.empty() ? 0 : ++name_counts_[label_.name]; count > 1) {
    builder.set_label({fmt::format("{}#{}", label_.name, count), label_.line});
  }
}

void Lowering::check(const Array& array, const Type& type, std::string_view role) const {
  const Shape shape = whole_shape(builder, array);
  if (array.element != type.element || (shape != type.shape && !(lanes_ && shape == *lanes_))) {
    throw InputError(fmt::format("{} is {} {}, but is declared as {}", role, element_text(array.element),
                                 to_text(shape), type.text));
  }
}

Arrays Lowering::walk(const Region& region, const Arrays& arguments) {
  if (++depth_ > kDeepest) {
    throw InputError(
        fmt::format("calls and regions may be nested at most {} deep, and a function may not call itself", kDeepest));
  }
  if (arguments.size() != region.arguments.size()) {
    throw InputError(fmt::format("it passes {} values to {} arguments", arguments.size(), region.arguments.size()));
  }
  require(!region.operations.empty() && region.operations.back().returns(), "a region", "it must end in a return");
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    check(arguments[i], region.types[i], "an argument");
    frame_[region.arguments[i]] = arguments[i];
  }
  const Label outer = label_;
  for (const Operation& operation : std::span(region.operations).first(region.operations.size() - 1)) {
    if (!lanes_) {
      const std::string own = module.name_of(operation);
      label_ = {own.empty() ? outer.name : full_name(caller_, own), operation.line};
      builder.set_label(label_);
    }
    at(operation, [&] { lower(operation); });
  }
  builder.set_label(label_ = outer);
  --depth_;
  Arrays results;
  for (const Slot slot : region.operations.back().operands) {
    results.push_back(frame_[slot]);
  }
  return results;
}

Array Lowering::whole(Slot slot) {
  const Array array = made_whole(builder, frame_[slot]);
  return enclosures_ == 0 ? frame_[slot] = array : array;
}

/// If an element-wise operation has an operand in blocks, each chip works on its own.
Partitioning Lowering::shared_partition(const Operation& operation) const {
  Partitioning found;
  for (const Slot slot : operation.operands) {
    const Shape shape = whole_shape(builder, frame_[slot]);
    if (operation.results.empty() || (!shape.empty() && shape != operation.results[0].shape)) {
      return nullptr;
    }
    found = found ? found : frame_[slot].partition;
  }
  return found;
}

void Lowering::lower(const Operation& operation) {
  spend(1 + operation.operands.size());
  const Rule* rule = rule_for(operation);
  require(rule != nullptr, "a return", "it must be the last operation of its region");
  if (!rule->takes(operation.operands.size())) {
    throw InputError(fmt::format("it cannot have {} operands", operation.operands.size()));
  }
  Type first = operation.results.empty() ? Type{} : operation.results[0];
  if (lanes_ && (rule->kind == Rule::Kind::kWhole || !first.shape.empty())) {
    throw InputError("only element-wise operations on scalars are supported inside this region");
  }
  const bool elementwise = rule->kind == Rule::Kind::kElementwise;
  const Partitioning partition = elementwise && !lanes_ ? shared_partition(operation) : nullptr;
  Call call{*this,
            builder,
            operation,
            operation.attributes,
            {},
            first.element,
            partition ? partition->block_of(first.shape) : lanes_.value_or(first.shape)};
  for (const Slot slot : operation.operands) {
    if (partition && !builder.shape(frame_[slot].low).empty()) {
      call.operands.push_back(partitioned(builder, frame_[slot], partition));
    } else {
      call.operands.push_back(rule->kind == Rule::Kind::kPassing ? frame_[slot] : whole(slot));
    }
  }
  Arrays results = rule->lower(call);
  if (results.size() != operation.results.size()) {
    throw InputError(fmt::format("it gives {} results, but declares {}", results.size(), operation.results.size()));
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].partition = elementwise ? partition : results[i].partition;
    check(results[i], operation.results[i], "its result");
    frame_[operation.first_result + i] = std::move(results[i]);
  }
}

}  // namespace systole::compiler::stablehlo
