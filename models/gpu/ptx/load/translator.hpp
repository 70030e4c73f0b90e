#pragma once

#include <map>
#include <span>
#include <systole/ptx/load/activation.hpp>
#include <systole/ptx/load/refusals.hpp>
#include <systole/ptx/load/saves.hpp>
#include <systole/ptx/load/statement_decoder.hpp>
#include <vector>

namespace systole::ptx::load {

/// Decodes an entry and all that it calls into one routine, in which calls are plain control flow.
///
/// A function is either copied into each caller, or built once. One that is built once has registers of its own, and
/// returns by a Jump among the places that call it. If it is recursive, its frame and its saved registers go on a
/// stack, which grows upwards from the end of the fixed frames.
class Translator {
 public:
  Translator(const Context& context, Refusals& refusals);

  /// Returns the local memory that a thread needs.
  Bytes translate();

 private:
  /// How a function that is built once is called.
  struct Linkage {
    Builder::Label entry = 0;
    std::uint32_t returns = 0;        ///< A jump table.
    Operand link{};                   ///< An index into it.
    std::vector<Argument> formals{};  ///< The results, then the parameters.
  };

  void build_entry(const syntax::Function& entry);
  void build_function(const syntax::Function& function, const Linkage& linkage);
  void put_frame_on_stack(const Frame& frame);
  void expand(const syntax::Function& function, Frame& frame, std::span<const Argument> actuals);
  void decode_statements(Activation& activation);
  void decode(StatementDecoder& decoder);

  void decode_alloca(StatementDecoder& decoder);
  void decode_stacksave(StatementDecoder& decoder);
  void decode_stackrestore(StatementDecoder& decoder);

  void decode_call(StatementDecoder& decoder);
  void call_directly(StatementDecoder& decoder, const Call& call, const syntax::Function& callee);
  void call_indirectly(StatementDecoder& decoder, const Call& call, Builder::Label end);

  const Context& context_;
  Builder& builder_;
  Refusals& refusals_;
  Operand stack_pointer_;
  std::map<const syntax::Function*, Linkage> linkages_;
  Body body_;
  Address fixed_frames_end_ = 0;
  std::uint64_t largest_frame_ = 0;  ///< On the stack.
  bool uses_stack_ = false;
};

}  // namespace systole::ptx::load
