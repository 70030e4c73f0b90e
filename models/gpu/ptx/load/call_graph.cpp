#include <fmt/core.h>

#include <algorithm>
#include <systole/ptx/load/call_graph.hpp>

namespace systole::ptx::load {
namespace {

using syntax::Function;
using syntax::Statement;
using syntax::Term;

constexpr unsigned kLongestChain = 1000;
constexpr unsigned kDeepestInlining = 32;
constexpr std::size_t kMostPairs = 4'000'000;

// How many statements inlining may add.
constexpr std::size_t kGrowthOfOne = 20'000;
constexpr std::size_t kGrowthOfAll = 100'000;

std::uint64_t words_in(const syntax::Variable& variable) { return ceil_div(variable.size(), 4); }

}  // namespace

std::optional<Call> call_of(const Statement& statement) {
  std::span<const Term> rest = statement.operands;
  const auto take = [&rest](Term::Kind kind) -> const Term* {
    if (rest.empty() || rest.front().kind != kind) {
      return nullptr;
    }
    const Term* term = rest.data();
    rest = rest.subspan(1);
    return term;
  };
  Call call;
  if (const Term* results = take(Term::Kind::kList)) {
    call.results = results->parts;
  }
  call.callee = take(Term::Kind::kName);
  if (const Term* arguments = take(Term::Kind::kList)) {
    call.arguments = arguments->parts;
  }
  call.prototype = take(Term::Kind::kName);
  return call.callee != nullptr && call.callee->is_plain_name() && rest.empty() ? std::optional(call) : std::nullopt;
}

CallGraph::CallGraph(const syntax::Module& module, const Function& entry) : module_(module) {
  number_functions();
  visit(entry, 0);
  choose_inlining();
}

std::uint32_t CallGraph::number_of(const Function& function) const {
  const auto found = numbers_.find(&function);
  return found == numbers_.end() ? 0 : found->second;
}

void CallGraph::number(const syntax::Meaning& meaning) {
  if (meaning.function != nullptr) {
    numbers_.emplace(meaning.function, static_cast<std::uint32_t>(numbers()));
  }
}

/// Over the whole module, so that a pointer which one of its kernels stores means the same to another.
void CallGraph::number_functions() {
  const auto number_initial = [this](const std::vector<syntax::Variable>& variables) {
    for (const syntax::Variable& variable : variables) {
      for (const syntax::Relocation& address : variable.relocations) {
        number(module_.find(address.name));
      }
    }
  };
  number_initial(module_.variables);
  for (const Function& function : module_.functions) {
    number_initial(function.variables);
    number_functions_in(function);
  }
}

void CallGraph::number_functions_in(const Function& function) {
  for (const Statement& statement : function.statements) {
    if (statement.words[0] == "mov" && statement.operands.size() == 2) {
      number(module_.find(statement.operands[1].name, function, statement));
    }
  }
}

/// Tarjan's search for strongly connected components.
void CallGraph::visit(const Function& function, unsigned depth) {
  if (depth > kLongestChain) {
    syntax::refuse_at(module_.file, function.line,
                      fmt::format("a chain of calls may pass through at most {} functions", kLongestChain));
  }
  const std::size_t order = nodes_.size();
  Node& node = nodes_[&function];
  node.order = node.earliest = order;
  open_.push_back(&function);
  for (const Statement& statement : function.statements) {
    scan(function, statement, node);
  }
  for (const Function* callee : node.callees) {
    if (!nodes_.contains(callee)) {
      visit(*callee, depth + 1);
    }
    Node& other = nodes_.at(callee);
    ++other.calls;
    if (other.is_open) {
      node.earliest = std::min(node.earliest, other.earliest);
      node.facts.is_recursive = true;
    }
  }
  while (node.earliest == order && node.is_open) {
    Node& member = nodes_.at(open_.back());
    member.is_open = false;
    member.facts.cycle = order;
    functions_.push_back(open_.back());
    open_.pop_back();
  }
}

void CallGraph::scan(const Function& function, const Statement& statement, Node& node) {
  const std::string_view opcode = statement.words[0];
  node.facts.allocates |= opcode == "alloca";
  if (opcode == "call") {
    scan_call(function, statement, node);
  }
  for (const Term& term : statement.operands) {
    const bool is_access = term.kind == Term::Kind::kBrackets && (opcode == "ld" || opcode == "st");
    scan_term(function, statement, term, is_access || opcode == "call", node);
  }
}

void CallGraph::scan_term(const Function& function, const Statement& statement, const Term& term, bool is_access,
                          Node& node) {
  for (const Term& part : term.parts) {
    scan_term(function, statement, part, is_access, node);
  }
  const syntax::Variable* variable =
      term.kind == Term::Kind::kName ? module_.find(term.name, function, statement).variable : nullptr;
  if (variable == nullptr) {
    return;
  }
  if (variable->storage == syntax::Storage::kShared) {
    shared_.insert(variable);
  } else if (variable->storage == syntax::Storage::kParameter && !is_access) {
    node.facts.escaped.insert(variable);
  }
}

void CallGraph::scan_call(const Function& function, const Statement& statement, Node& node) {
  const std::optional<Call> call = call_of(statement);
  if (!call) {
    return;
  }
  if (const Function* callee = module_.find(call->callee->name, function, statement).function) {
    if (callee->is_defined && !callee->is_entry) {
      node.callees.push_back(callee);
    }
    return;
  }
  pairs_tried_ += numbers_.size();
  if (pairs_tried_ > kMostPairs) {
    syntax::refuse_at(module_.file, statement.line,
                      fmt::format("indirect calls times function pointers may be at most {}", kMostPairs));
  }
  const auto fit = [&](const Term& actual, const syntax::Variable& formal) {
    const syntax::Variable* variable = module_.find(actual.name, function, statement).variable;
    return variable == nullptr || words_in(*variable) == words_in(formal);
  };
  std::vector<const Function*>& candidates = candidates_[&statement];
  for (const auto& [callee, number] : numbers_) {
    const std::span formals(callee->variables);
    if (callee->is_defined && !callee->is_entry &&
        std::ranges::equal(call->results, formals.first(callee->results), fit) &&
        std::ranges::equal(call->arguments, formals.subspan(callee->results, callee->parameters), fit)) {
      candidates.push_back(callee);
      node.callees.push_back(callee);
    }
  }
}

void CallGraph::choose_inlining() {
  std::size_t allowance = kGrowthOfAll;
  for (const Function* function : functions_) {
    Node& node = nodes_.at(function);
    node.size = function->statements.size() + function->variables.size() + function->labels.size() + 1;
    for (const Function* callee : node.callees) {
      if (const Node& other = nodes_.at(callee); other.facts.is_inlined) {
        node.size += other.size;
        node.height = std::max(node.height, other.height + 1);
      }
    }
    if (function->is_entry || node.facts.is_recursive || node.height >= kDeepestInlining) {
      continue;
    }
    const std::size_t growth = node.size * (node.calls - 1);
    if (growth <= std::min(kGrowthOfOne, allowance)) {
      node.facts.is_inlined = true;
      allowance -= growth;
    }
  }
}

}  // namespace systole::ptx::load
