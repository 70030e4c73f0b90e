// Operations, regions and functions, in pretty and generic form.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/syntax/scanner.hpp>
#include <systole/config/text_file.hpp>
#include <utility>

namespace systole::compiler::stablehlo {
namespace {

class ModuleParser {
 public:
  ModuleParser(std::string_view text, std::string path, bool (*known)(std::string_view))
      : in_(text, path), known_(known) {
    module_.path = std::move(path);
  }

  Module parse() && {
    if (in_.peek() != '#' && !in_.sees("module") && !in_.sees("func.func") && in_.peek() != '"') {
      in_.fail_for("StableHLO text, as jax.jit(f).lower(...).as_text() gives it");
    }
    while (in_.peek() != '\0' && !in_.sees("{-#")) {
      if (in_.peek() == '#') {
        alias();
      } else {
        declare(operation());
      }
    }
    return std::move(module_);
  }

 private:
  static constexpr std::uint64_t kMostResults = 1U << 16U;

  struct Name {
    std::string_view text;
    std::uint32_t count = 1;
    Slot first = 0;
  };

  struct Argument {
    std::string_view name;
    Type type;
  };

  void alias() {
    const std::string_view name = in_.word();
    in_.expect("=");
    if (!in_.sees("loc(")) {
      in_.fail(fmt::format("{} stands for an attribute; only locations may have aliases", in_quotes(name)));
    }
    module_.locations[name] = in_.location();
  }

  static std::string_view symbol_of(const Operation& operation) {
    const Attribute* name = operation.attributes.find("sym_name");
    return name == nullptr ? "" : name->text;
  }

  void declare(Operation operation) {
    const std::string_view name = symbol_of(operation);
    if (operation.name == "builtin.module") {
      if (std::exchange(has_module_, true)) {
        in_.fail("a file may hold only one module");
      }
      module_.attributes = std::move(operation.attributes);
    } else if (operation.name == "func.func") {
      if (!module_.functions.emplace(name, Function{std::move(operation), std::exchange(slots_, 0)}).second) {
        in_.fail(fmt::format("the function {} is defined twice", in_quotes(name)));
      }
    } else if (const Attribute* mesh = operation.attributes.find("mesh");
               mesh != nullptr && operation.name == "sdy.mesh") {
      module_.meshes[name] = *mesh;
    } else {
      module_.strays.push_back(std::move(operation));
    }
  }

  Slot define(Name name) {
    name.first = slots_;
    slots_ += name.count;
    if (!names_.emplace(name.text, name).second) {
      in_.fail(fmt::format("{} is defined twice", in_quotes(name.text)));
    }
    defined_.push_back(name.text);
    return name.first;
  }

  std::uint32_t count() {
    const Attribute number{.kind = Attribute::Kind::kWord, .text = in_.word()};
    if (number.text.size() > 5 || number.text.find_first_not_of("0123456789") != std::string_view::npos ||
        number.size() > kMostResults) {
      in_.fail(fmt::format("{} is not a number of results, which is at most {}", in_quotes(number.text), kMostResults));
    }
    return static_cast<std::uint32_t>(number.size());
  }

  Slot operand() {
    const std::string_view text = in_.word();
    const auto name = names_.find(text);
    if (name == names_.end()) {
      in_.fail(fmt::format("{} is not defined", in_quotes(text)));
    }
    const std::uint32_t index = in_.accept("#") ? count() : 0;
    if (index >= name->second.count) {
      in_.fail(fmt::format("{} has no result {}", in_quotes(text), index));
    }
    return name->second.first + index;
  }

  /// After the opening parenthesis.
  std::vector<Argument> arguments(Attribute* attributes = nullptr) {
    std::vector<Argument> list;
    while (!in_.accept(")")) {
      const std::string_view name = in_.peek() == '%' ? in_.word() : "";
      in_.accept(":");
      list.push_back({name, in_.type()});
      Attribute own = in_.peek() == '{' ? in_.value() : Attribute{};
      if (attributes != nullptr) {
        attributes->items.push_back(std::move(own));
      }
      in_.location();
      in_.accept(",");
    }
    return list;
  }

  void region(Operation& owner, std::vector<Argument> list = {}) {
    const Scanner::Level level(in_);
    in_.expect("{");
    if (in_.peek() == '^') {
      in_.word();
      list = in_.accept("(") ? arguments() : list;
      in_.expect(":");
    }
    const std::size_t outer = defined_.size();
    Region region;
    for (Argument& argument : list) {
      region.arguments.push_back(define({argument.name}));
      region.types.push_back(std::move(argument.type));
    }
    while (!in_.accept("}")) {
      if (owner.name == "builtin.module") {
        declare(operation());
      } else {
        region.operations.push_back(operation());
      }
    }
    for (; defined_.size() > outer; defined_.pop_back()) {
      names_.erase(defined_.back());
    }
    owner.regions.push_back(std::move(region));
  }

  Operation operation() {
    Operation operation{.line = in_.line()};
    std::vector<Name> results;
    std::size_t total = 0;
    while (in_.peek() == '%') {
      results.push_back({in_.word()});
      results.back().count = in_.accept(":") ? count() : 1;
      total += results.back().count;
      if (!in_.accept(",")) {
        in_.expect("=");
      }
    }
    bool has_types = true;
    if (in_.peek() == '"') {
      generic(operation);
    } else {
      has_types = pretty(operation, total);
    }
    if (has_types && total > 0 && operation.results.size() != total) {
      in_.fail(
          fmt::format("{} names {} results, but has types for {}", operation.name, total, operation.results.size()));
    }
    operation.location = in_.location();
    operation.first_result = slots_;
    for (const Name& name : results) {
      define(name);
    }
    slots_ += total == 0 ? static_cast<Slot>(operation.results.size()) : 0;
    return operation;
  }

  void generic(Operation& operation) {
    operation.name = in_.quoted();
    in_.expect("(");
    while (!in_.accept(")")) {
      operation.operands.push_back(operand());
      in_.accept(",");
    }
    if (in_.accept("<")) {
      in_.entries(operation.attributes);
      in_.expect(">");
    }
    if (in_.accept("(")) {
      while (!in_.accept(")")) {
        region(operation);
        in_.accept(",");
      }
    }
    if (in_.peek() == '{') {
      in_.entries(operation.attributes);
    }
    signature(operation, 0);
  }

  /// A list with no arrow ends in the types of the results.
  void signature(Operation& operation, std::size_t results) {
    in_.expect(":");
    std::vector<Type> types = in_.types();
    while (in_.accept(",")) {
      types.push_back(in_.type());
    }
    if (in_.accept("->")) {
      operation.results = in_.types();
    } else {
      operation.results.assign(types.end() - static_cast<std::ptrdiff_t>(std::min(results, types.size())), types.end());
    }
  }

  /// Says whether the operation's types were read.
  bool pretty(Operation& operation, std::size_t results) {
    const std::string_view name = in_.word();
    operation.name = name == "module" ? "builtin.module" : name;
    operation.name = name == "call" ? "func.call" : operation.name;
    operation.name = name == "return" ? "func.return" : operation.name;
    if (operation.name == "builtin.module" || name == "func.func" || name == "sdy.mesh") {
      symbol(operation);
    } else if (!known_(operation.name) && !operation.returns()) {
      in_.skip_operation();
      return false;
    } else if (name == "stablehlo.while") {
      loop(operation, results);
    } else if (name == "stablehlo.reduce") {
      reduction(operation);
    } else if (!operation.returns() || in_.peek() == '%') {
      parts(operation, results);
    }
    return true;
  }

  void keyed_attributes(Operation& operation) {
    if (in_.accept("attributes")) {
      in_.entries(operation.attributes);
    }
  }

  void symbol(Operation& operation) {
    for (const std::string_view visibility : {"public", "private", "nested"}) {
      in_.accept(visibility);
    }
    std::vector<Attribute>& attributes = operation.attributes.items;
    if (in_.peek() == '@') {
      attributes.emplace_back(in_.value()).name = "sym_name";
    }
    if (operation.name == "sdy.mesh") {
      in_.expect("=");
      attributes.emplace_back(in_.value()).name = "mesh";
      if (in_.peek() == '{') {
        in_.value();
      }
      return;
    }
    std::vector<Argument> list;
    if (in_.accept("(")) {
      list = arguments(&attributes.emplace_back(Attribute{.name = "arg_attrs"}));
    }
    if (in_.accept("->")) {
      in_.types();
    }
    keyed_attributes(operation);
    if (in_.peek() == '{') {
      region(operation, std::move(list));
    }
  }

  void loop(Operation& operation, std::size_t results) {
    std::vector<Argument> list;
    in_.expect("(");
    while (!in_.accept(")")) {
      list.push_back({in_.word(), {}});
      in_.expect("=");
      operation.operands.push_back(operand());
      in_.accept(",");
    }
    if (!list.empty()) {
      signature(operation, std::max(results, list.size()));
    }
    for (std::size_t i = 0; i < list.size() && i < operation.results.size(); ++i) {
      list[i].type = operation.results[i];
    }
    keyed_attributes(operation);
    for (const std::string_view keyword : {"cond", "do"}) {
      in_.expect(keyword);
      region(operation, list);
    }
  }

  void reduction(Operation& operation) {
    std::vector<Slot> initial;
    while (in_.accept("(")) {
      operation.operands.push_back(operand());
      in_.expect("init:");
      initial.push_back(operand());
      in_.expect(")");
      in_.accept(",");
    }
    operation.operands.insert(operation.operands.end(), initial.begin(), initial.end());
    const std::string_view applied = in_.accept("applies") ? in_.word() : "";
    in_.expect("across");
    parts(operation, 0);
    if (!applied.empty() && operation.results.size() == 1) {
      Type scalar = operation.results[0];
      scalar.shape.clear();
      const Slot first = std::exchange(slots_, slots_ + 3);
      Region& body = operation.regions.emplace_back(Region{{first, first + 1}, {scalar, scalar}, {}});
      body.operations.push_back({applied, operation.line, body.arguments, first + 2, {scalar}});
      body.operations.push_back({"stablehlo.return", operation.line, {first + 2}});
      return;
    }
    in_.expect("reducer");
    std::vector<Argument> list;
    std::vector<Argument> seconds;
    while (in_.accept("(")) {
      for (Argument& argument : arguments()) {
        (list.size() == seconds.size() ? list : seconds).push_back(std::move(argument));
      }
    }
    list.insert(list.end(), seconds.begin(), seconds.end());
    region(operation, std::move(list));
  }

  /// [0:4, 1:9:2] becomes the attributes of the generic form.
  void ranges(Operation& operation) {
    Attribute starts{.name = "start_indices"};
    Attribute limits{.name = "limit_indices"};
    Attribute strides{.name = "strides"};
    while (!in_.accept("]")) {
      starts.items.push_back(in_.value());
      in_.expect(":");
      limits.items.push_back(in_.value());
      strides.items.push_back(in_.accept(":") ? in_.value() : Attribute{.kind = Attribute::Kind::kWord, .text = "1"});
      in_.accept(",");
    }
    operation.attributes.items.insert(operation.attributes.items.end(), {starts, limits, strides});
  }

  /// Lists joined by x or an arrow, as products and convolutions write their axes, become one group.
  Attribute joined_entry() {
    Attribute first = in_.entry();
    if (first.kind != Attribute::Kind::kGroup || !in_.sees("x")) {
      return first;
    }
    Attribute group{.name = std::exchange(first.name, {}), .items = {first}};
    while (in_.accept("x") || in_.accept("->")) {
      group.items.push_back(in_.value());
    }
    return group;
  }

  /// Operands and attributes in any order, then types: the form of most operations.
  void parts(Operation& operation, std::size_t results) {
    while (in_.peek() != ':') {
      if (in_.peek() == '%') {
        operation.operands.push_back(operand());
      } else if (in_.peek() == '{') {
        in_.entries(operation.attributes);
      } else if (operation.name == "stablehlo.slice" && in_.accept("[")) {
        ranges(operation);
      } else if (!in_.accept(",") && !in_.accept("(") && !in_.accept(")")) {
        Attribute& last = operation.attributes.items.emplace_back(joined_entry());
        if (last.name.empty() && !last.type.text.empty()) {
          last.name = "value";
          operation.results = {last.type};
          return;
        }
        if (last.name == "manual_axes") {
          in_.expect("(");
          region(operation, arguments());
        }
      }
    }
    signature(operation, results);
  }

  Scanner in_;
  bool (*known_)(std::string_view);
  Module module_;
  bool has_module_ = false;
  Slot slots_ = 0;
  std::unordered_map<std::string_view, Name> names_;
  std::vector<std::string_view> defined_;
};

}  // namespace

Module parse_module(std::string_view text, std::string path, bool (*known)(std::string_view)) {
  return ModuleParser(text, std::move(path), known).parse();
}

}  // namespace systole::compiler::stablehlo
