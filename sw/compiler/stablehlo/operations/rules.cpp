#include <map>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>

namespace systole::compiler::stablehlo {
namespace {

constexpr std::string_view kCustomCall = "stablehlo.custom_call";

const Rule* rule_named(std::string_view name) {
  static const auto rules = [] {
    std::map<std::string, Rule, std::less<>> all;
    for (const auto family : {elementwise_rules, shape_rules, product_rules, reduction_rules, window_rules,
                              sorting_rules, indexing_rules, control_rules, collective_rules}) {
      for (const Rule& rule : family()) {
        all.emplace(rule.name, rule);
      }
    }
    return all;
  }();
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : &found->second;
}

}  // namespace

const Region& Call::region(std::size_t index) const {
  if (index >= operation.regions.size()) {
    throw InputError("a region is missing");
  }
  return operation.regions[index];
}

Arrays Call::alike(std::size_t first, std::size_t count) const {
  Arrays some;
  for (std::size_t i = first; i < first + count; ++i) {
    if (i >= operands.size() || shape_of(i) != shape_of(first)) {
      throw InputError("its operands' number or shapes do not match");
    }
    some.push_back(operands[i]);
  }
  return some;
}

const Rule* rule_for(const Operation& operation) {
  return operation.name == kCustomCall ? rule_named(std::string("@").append(operation.callee()))
                                       : rule_named(operation.name);
}

bool is_known_operation(std::string_view name) { return name == kCustomCall || rule_named(name) != nullptr; }

}  // namespace systole::compiler::stablehlo
