#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/rules.hpp>
#include <systole/compiler/stablehlo/survey.hpp>
#include <systole/config/text_file.hpp>

namespace systole::compiler::stablehlo {
namespace {

class Surveyor {
 public:
  void visit(const Operation& operation) {
    if (operation.name == "stablehlo.custom_call" && rule_for(operation) == nullptr) {
      problems_[fmt::format("stablehlo.custom_call to {} is not supported", in_quotes(operation.callee()))].insert(
          operation.line);
    } else if (!operation.returns() && rule_for(operation) == nullptr) {
      refuse(operation);
    }
    visit_inside(operation);
  }

  void visit_inside(const Operation& operation) {
    check(operation.results, operation.line);
    for (const Region& region : operation.regions) {
      check(region.types, operation.line);
      std::ranges::for_each(region.operations, [this](const Operation& inner) { visit(inner); });
    }
  }

  void refuse(const Operation& operation, std::string_view place = "") {
    constexpr std::size_t kLongestName = 80;
    problems_[fmt::format("{} is not supported{}", one_line(operation.name.substr(0, kLongestName)), place)].insert(
        operation.line);
  }

  std::vector<std::string> finish(const std::string& path) const {
    constexpr std::size_t kMostProblems = 100;
    std::multimap<std::uint32_t, std::string> by_line;
    for (const auto& [problem, lines] : problems_) {
      by_line.emplace(*lines.begin(), problem + other_lines(lines));
    }
    std::vector<std::string> message;
    for (const auto& [line, problem] : by_line) {
      if (message.size() == kMostProblems) {
        message.push_back(fmt::format("and {} more", by_line.size() - kMostProblems));
        break;
      }
      message.push_back(fmt::format("{}:{}: {}", path, line, problem));
    }
    if (!message.empty()) {
      throw InputError(fmt::format("{}", fmt::join(message, "\n  ")));
    }
    return {notes_.begin(), notes_.end()};
  }

 private:
  static std::string other_lines(const std::set<std::uint32_t>& lines) {
    constexpr std::size_t kMostLines = 8;
    std::vector<std::uint32_t> others(std::next(lines.begin()), lines.end());
    const std::string more = others.size() > kMostLines ? fmt::format(" and {} more", others.size() - kMostLines) : "";
    others.resize(std::min(others.size(), kMostLines));
    return others.empty()
               ? ""
               : fmt::format(" (also on line{} {}{})", others.size() > 1 ? "s" : "", fmt::join(others, ", "), more);
  }

  void check(const std::vector<Type>& types, std::uint32_t line) {
    for (const Type& type : types) {
      if (type.flaw == Type::Flaw::kDynamic) {
        problems_[fmt::format("{} has a dynamic shape; lower the function for fixed sizes", in_quotes(type.text))]
            .insert(line);
      } else if (type.flaw == Type::Flaw::kUnsupported) {
        problems_[fmt::format("the type {} is not supported", in_quotes(type.text))].insert(line);
      } else if (type.element.is_float() && type.element.bits == 64) {
        notes_.insert("f64 is stored and computed as f32");
      } else if (!type.element.is_native() && !type.element.is_long()) {
        notes_.insert(fmt::format("integers of {} bits are stored as {}", type.element.bits,
                                  systole::name_of(type.element.type)));
      }
    }
  }

  std::map<std::string, std::set<std::uint32_t>> problems_;
  std::set<std::string> notes_;
};

}  // namespace

std::vector<std::string> survey(const Module& module) {
  Surveyor surveyor;
  for (const Operation& stray : module.strays) {
    surveyor.refuse(stray, " outside a function");
  }
  for (const auto& [name, function] : module.functions) {
    surveyor.visit_inside(function.definition);
  }
  return surveyor.finish(module.path);
}

}  // namespace systole::compiler::stablehlo
