#include <fmt/core.h>

#include <charconv>
#include <limits>
#include <systole/ptx/syntax/body.hpp>
#include <systole/ptx/syntax/declarations.hpp>
#include <systole/ptx/syntax/module.hpp>

namespace systole::ptx::syntax {
namespace {

class ModuleParser {
 public:
  ModuleParser(std::string_view text, std::string_view file) : tokens_(text, file) { module_.file = file; }

  Module parse() {
    parse_header();
    while (!tokens_.at(Token::Kind::kEnd)) {
      parse_item();
    }
    for (const auto& [alias, target] : aliases_) {
      const Function* function = module_.find(target.text).function;
      if (function == nullptr || !function->is_defined || function->is_entry) {
        refuse_at(module_.file, target.line, fmt::format("{} is no function of this module", cited(target.text)));
      }
      module_.function_indices[alias] = module_.function_indices.at(target.text);
    }
    return std::move(module_);
  }

 private:
  void parse_header() {
    if (!tokens_.accept(".version")) {
      tokens_.expected(".version, with which PTX starts");
    }
    tokens_.expect(Token::Kind::kNumber, "a version, like 8.3");
    module_.target_line = tokens_.peek().line;
    tokens_.expect(".target");
    do {
      parse_target();
    } while (tokens_.accept(","));
    if (module_.target.empty()) {
      refuse_at(module_.file, module_.target_line, ".target names no architecture, like sm_80");
    }
    if (!tokens_.accept(".address_size")) {
      tokens_.expected("\".address_size 64\" (the default, 32, is not supported)");
    }
    if (!tokens_.accept("64")) {
      tokens_.refuse(fmt::format(".address_size {} is not supported; compile for 64 bits", tokens_.peek().text));
    }
  }

  void parse_target() {
    const std::string_view name = tokens_.expect(Token::Kind::kName, "a target, like sm_80");
    if (name == "debug" || name == "texmode_unified" || name == "texmode_independent") {
      return;
    }
    const char* const end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(name.data() + (name.find('_') + 1), end, module_.architecture);
    const std::string_view suffix(rest, end);
    if ((!name.starts_with("sm_") && !name.starts_with("compute_")) || error != std::errc{} ||
        (!suffix.empty() && suffix != "a" && suffix != "f")) {
      refuse_at(module_.file, module_.target_line, fmt::format("unknown target {}; try sm_80", cited(name)));
    }
    module_.target = name;
  }

  void parse_item() {
    if (tokens_.accept(".file")) {
      parse_file();
    } else if (tokens_.accept(".section")) {
      skip_section();
    } else if (tokens_.accept(".alias")) {
      const std::string_view alias = tokens_.expect(Token::Kind::kName, "a name");
      tokens_.expect(",");
      aliases_.emplace_back(alias, tokens_.peek());
      tokens_.expect(Token::Kind::kName, "a name");
      tokens_.expect(";");
    } else if (!skip_pragma(tokens_) && !tokens_.accept(";")) {
      parse_definition();
    }
  }

  void parse_definition() {
    const bool is_external = declarations_.parse_linkage();
    if (tokens_.at(".entry") || tokens_.at(".func")) {
      add(parse_function());
    } else if (declarations_.at_variables()) {
      for (Variable& variable : declarations_.parse_variables(is_external)) {
        add(std::move(variable));
      }
    } else {
      tokens_.expected(".entry, .func or a variable");
    }
  }

  void parse_file() {
    const auto index = static_cast<std::uint32_t>(
        parse_count(tokens_, "a file's number", 0, std::numeric_limits<std::uint32_t>::max()));
    std::string_view name = tokens_.expect(Token::Kind::kString, "a file's name");
    // LLVM may give the folder first.
    if (tokens_.at(Token::Kind::kString)) {
      name = tokens_.take().text;
    }
    module_.source_files[index] = name.substr(1, name.size() - 2);
    while (tokens_.accept(",")) {
      parse_integer(tokens_);
    }
  }

  void skip_section() {
    tokens_.expect(tokens_.at(Token::Kind::kName) ? Token::Kind::kName : Token::Kind::kDotted, "a section's name");
    tokens_.expect("{");
    while (!tokens_.at("}") && !tokens_.at(Token::Kind::kEnd)) {
      tokens_.take();
    }
    tokens_.expect("}");
  }

  Function parse_function() {
    Function function;
    function.line = tokens_.peek().line;
    function.is_entry = tokens_.take().text == ".entry";
    if (!function.is_entry) {
      declarations_.skip_attribute();
      function.variables = declarations_.parse_parameters();
      function.results = static_cast<std::uint32_t>(function.variables.size());
    }
    function.name = tokens_.expect(Token::Kind::kName, "a name");
    for (Variable& parameter : declarations_.parse_parameters()) {
      function.variables.push_back(std::move(parameter));
      ++function.parameters;
    }
    while (parse_tuning(function.tuning) || skip_call_hint(tokens_) || skip_pragma(tokens_)) {
    }
    function.is_defined = tokens_.at("{");
    if (function.is_defined) {
      parse_body(tokens_, declarations_, function);
    } else if (!tokens_.accept(";")) {
      tokens_.expected(R"("{" or ";")");
    }
    return function;
  }

  std::uint32_t parse_extent() { return static_cast<std::uint32_t>(parse_count(tokens_, "this size", 1, 65536)); }

  Dim3 parse_extents() {
    Dim3 extents{.x = parse_extent()};
    extents.y = tokens_.accept(",") ? parse_extent() : 1;
    extents.z = tokens_.accept(",") ? parse_extent() : 1;
    return extents;
  }

  bool parse_tuning(Tuning& tuning) {
    if (tokens_.accept(".reqntid")) {
      tuning.required_block = parse_extents();
    } else if (tokens_.accept(".maxntid")) {
      tuning.largest_block = parse_extents();
    } else if (tokens_.accept(".reqnctapercluster")) {
      tuning.required_cluster = parse_extents();
    } else if (tokens_.accept(".maxnreg")) {
      tuning.most_registers = parse_extent();
    } else if (tokens_.accept(".minnctapersm") || tokens_.accept(".maxnctapersm")) {
      tuning.least_blocks = parse_extent();
    } else if (tokens_.accept(".maxclusterrank")) {
      tuning.largest_cluster = parse_extent();
    } else if (tokens_.accept(".explicitcluster")) {
      tuning.needs_cluster = true;
    } else if (tokens_.accept(".blocksareclusters")) {
      tuning.blocks_are_clusters = true;
    } else {
      return false;
    }
    return true;
  }

  [[noreturn]] void refuse_twice(std::string_view name, std::uint32_t line, std::uint32_t first) const {
    refuse_at(module_.file, line, fmt::format("{} is already defined on line {}", cited(name), first));
  }

  void add(Function function) {
    if (const Variable* variable = module_.find(function.name).variable) {
      refuse_twice(function.name, function.line, variable->line);
    }
    const auto [entry, added] = module_.function_indices.emplace(function.name, module_.functions.size());
    if (added) {
      module_.functions.push_back(std::move(function));
    } else if (function.is_defined) {
      Function& earlier = module_.functions[entry->second];
      if (earlier.is_defined) {
        refuse_twice(function.name, function.line, earlier.line);
      }
      earlier = std::move(function);
    }
  }

  void add(Variable variable) {
    if (const Function* function = module_.find(variable.name).function) {
      refuse_twice(variable.name, variable.line, function->line);
    }
    if (variable.storage <= Storage::kLocal) {
      refuse_at(module_.file, variable.line, ".reg, .param and .local variables must be declared inside a function");
    }
    const auto [entry, added] = module_.variable_indices.emplace(variable.name, module_.variables.size());
    if (added) {
      module_.variables.push_back(std::move(variable));
    } else if (!variable.is_external) {
      Variable& earlier = module_.variables[entry->second];
      if (!earlier.is_external) {
        refuse_twice(variable.name, variable.line, earlier.line);
      }
      earlier = std::move(variable);
    }
  }

  Tokens tokens_;
  Declarations declarations_{tokens_};
  Module module_;
  std::vector<std::pair<std::string_view, Token>> aliases_;
};

}  // namespace

Module parse_module(std::string_view text, std::string_view file) { return ModuleParser(text, file).parse(); }

}  // namespace systole::ptx::syntax
