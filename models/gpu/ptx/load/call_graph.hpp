#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <systole/ptx/syntax/module.hpp>
#include <vector>

namespace systole::ptx::load {

/// The operands of a call.
struct Call {
  std::span<const syntax::Term> results{};
  const syntax::Term* callee = nullptr;
  std::span<const syntax::Term> arguments{};
  const syntax::Term* prototype = nullptr;  ///< Or a list of targets.
};

/// Nothing if the operands do not have the shape of a call's.
std::optional<Call> call_of(const syntax::Statement& statement);

/// What one entry reaches, and how each function is to be called.
class CallGraph {
 public:
  /// C++ marks a pointer to a virtual member by its lowest bit, so functions' addresses are even.
  static constexpr unsigned kAddressShift = 4;

  struct Facts {
    bool is_recursive = false;
    bool is_inlined = false;
    bool allocates = false;                       ///< It uses alloca.
    std::size_t cycle = 0;                        ///< The same for functions that can call each other.
    std::set<const syntax::Variable*> escaped{};  ///< The .param variables whose addresses it takes.
  };

  CallGraph(const syntax::Module& module, const syntax::Function& entry);

  /// Callees come before their callers, but for recursion, so the entry is the last.
  const std::vector<const syntax::Function*>& functions() const { return functions_; }
  const Facts& facts(const syntax::Function& function) const { return nodes_.at(&function).facts; }
  const std::set<const syntax::Variable*>& shared_variables() const { return shared_; }

  /// The functions whose addresses the module takes are numbered from 1. Any other's number is 0.
  std::uint32_t number_of(const syntax::Function& function) const;
  std::size_t numbers() const { return numbers_.size() + 1; }

  /// Those of them that an indirect call's operands fit.
  const std::vector<const syntax::Function*>& candidates(const syntax::Statement& call) const {
    return candidates_.at(&call);
  }

 private:
  struct Node {
    Facts facts{};
    std::vector<const syntax::Function*> callees{};  ///< Once for each call.
    std::size_t order = 0;
    std::size_t earliest = 0;  ///< The lowest order that it can reach, among nodes that are still open.
    bool is_open = true;
    std::size_t calls = 0;
    std::size_t size = 0;  ///< With all that is inlined into it.
    unsigned height = 0;
  };

  void number(const syntax::Meaning& meaning);
  void number_functions();
  void number_functions_in(const syntax::Function& function);
  void visit(const syntax::Function& function, unsigned depth);
  void scan(const syntax::Function& function, const syntax::Statement& statement, Node& node);
  void scan_term(const syntax::Function& function, const syntax::Statement& statement, const syntax::Term& term,
                 bool is_access, Node& node);
  void scan_call(const syntax::Function& function, const syntax::Statement& statement, Node& node);
  void choose_inlining();

  const syntax::Module& module_;
  std::map<const syntax::Function*, Node> nodes_;
  std::vector<const syntax::Function*> functions_;
  std::vector<const syntax::Function*> open_;
  std::set<const syntax::Variable*> shared_;
  std::map<const syntax::Function*, std::uint32_t> numbers_;
  std::map<const syntax::Statement*, std::vector<const syntax::Function*>> candidates_;
  std::size_t pairs_tried_ = 0;
};

}  // namespace systole::ptx::load
