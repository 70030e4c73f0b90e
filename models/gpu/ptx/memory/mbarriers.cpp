#include <algorithm>
#include <array>
#include <systole/ptx/memory/each_lane.hpp>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>
#include <utility>

namespace systole::ptx::memory {
namespace {

using Step = Mbarrier::Step;

/// Only arrivals and counts of bytes may go to another block's mbarrier.
bool may_be_remote(Step step) {
  return step == Step::kArrive || step == Step::kArriveExpecting || step == Step::kExpect || step == Step::kComplete;
}

/// Takes the space and the type. The address is at `operand`.
Instruction on_mbarrier(Decoder& decoder, Mbarrier mbarrier, std::size_t operand, const Operand& value) {
  decoder.needs(80);
  const bool shared = may_be_remote(mbarrier.step) ? take_any_shared(decoder) : take_own_shared(decoder);
  decoder.take_type({Type::kB64});
  const auto address = decoder.address(operand, shared ? Space::kShared : Space::kGeneric);
  if (address.space != Space::kShared && address.space != Space::kGeneric) {
    decoder.refuse("an mbarrier lives in shared memory");
  }
  mbarrier.place = place_of(address);
  return {.action = mbarrier, .inputs = {address.base, value}, .cost = kAccessCost};
}

/// Takes .relaxed or `stronger`, and the scope. Says whether it synchronises with other blocks.
bool take_mbarrier_ordering(Decoder& decoder, std::string_view stronger) {
  const bool relaxed = decoder.take_one_of({"relaxed", stronger}) == 0;
  const bool cluster = decoder.take_one_of({"cluster", "cta"}) == 0;
  if (relaxed || cluster) {
    decoder.needs(90);
  }
  return cluster && !relaxed;
}

void decode_init(Decoder& decoder) {
  decoder.emit(on_mbarrier(decoder, {.place = {}, .step = Step::kInit}, 0, decoder.input(1, Type::kU32)));
}

void decode_inval(Decoder& decoder) {
  decoder.emit(on_mbarrier(decoder, {.place = {}, .step = Step::kInvalidate}, 0, decoder.constant(Width::kNarrow, 0)));
}

template <Step kStep>
void decode_transaction(Decoder& decoder) {
  decoder.needs(90);
  take_mbarrier_ordering(decoder, "relaxed");
  decoder.emit(on_mbarrier(decoder, {.place = {}, .step = kStep}, 0, decoder.input(1, Type::kU32)));
}

void emit_arrival(Decoder& decoder, bool drops) {
  const bool expects = decoder.take("expect_tx");
  const bool never_completes = !expects && decoder.take("noComplete");
  const bool has_count = expects || never_completes || decoder.operands() > 2;
  if (has_count && !never_completes) {
    decoder.needs(90);
  }
  const auto modifiers = decoder.modifiers();
  if (std::ranges::find(modifiers, "shared::cluster") != modifiers.end() && !decoder.is_sink(0)) {
    decoder.refuse("an arrival in .shared::cluster gives no state; write _ for it");
  }
  const bool releases_to_cluster = take_mbarrier_ordering(decoder, "release");
  const Mbarrier mbarrier{.place = {}, .step = expects ? Step::kArriveExpecting : Step::kArrive, .drops = drops};
  const Operand count = has_count ? decoder.input(2, Type::kU32) : decoder.constant(Width::kNarrow, 1);
  Instruction instruction = on_mbarrier(decoder, mbarrier, 1, count);
  const Operand state = decoder.output(0, Type::kB64);
  if (!decoder.is_sink(0)) {
    instruction.outputs = {state};
  }
  if (releases_to_cluster) {
    emit_fence(decoder, Scope::kCluster);
  }
  decoder.emit(std::move(instruction));
}

void decode_arrive(Decoder& decoder) { emit_arrival(decoder, false); }
void decode_arrive_drop(Decoder& decoder) { emit_arrival(decoder, true); }

void decode_arrive_after_copies(Decoder& decoder) {
  const Mbarrier mbarrier{.place = {}, .step = Step::kArriveAfterCopies, .no_increment = decoder.take("noinc")};
  decoder.emit(on_mbarrier(decoder, mbarrier, 0, decoder.constant(Width::kNarrow, 1)));
}

void emit_test(Decoder& decoder, bool suspends) {
  const bool parity = decoder.take("parity");
  take_mbarrier_ordering(decoder, "acquire");
  const Mbarrier mbarrier{.place = {}, .step = parity ? Step::kTestParity : Step::kTestState, .suspends = suspends};
  Instruction instruction = on_mbarrier(decoder, mbarrier, 1, decoder.input(2, parity ? Type::kU32 : Type::kB64));
  instruction.outputs = {decoder.output(0, Type::kPred)};
  decoder.emit(std::move(instruction));
}

void decode_test_wait(Decoder& decoder) { emit_test(decoder, false); }

void decode_try_wait(Decoder& decoder) {
  decoder.needs(90);
  // How long to suspend is only a hint.
  if (decoder.operands() > 3) {
    decoder.input(3, Type::kU32);
  }
  emit_test(decoder, true);
}

void read_pending_count(const Instruction& instruction, const Lanes& lanes) {
  static_assert(Mbarrier::kPhaseShift == 32);
  const auto* state = lanes.at<std::uint64_t>(instruction.inputs[0]);
  set_each_lane<std::uint32_t>(instruction, lanes,
                               [&](unsigned lane) { return static_cast<std::uint32_t>(state[lane]); });
}

void decode_pending_count(Decoder& decoder) {
  decoder.needs(80);
  decoder.emit({.execute = read_pending_count,
                .outputs = {decoder.output(0, Type::kU32)},
                .inputs = {decoder.input(1, decoder.take_type({Type::kB64}))}});
}

}  // namespace

std::span<const Opcode> mbarrier_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"mbarrier.init", decode_init},
      {"mbarrier.inval", decode_inval},
      {"mbarrier.expect_tx", decode_transaction<Step::kExpect>},
      {"mbarrier.complete_tx", decode_transaction<Step::kComplete>},
      {"mbarrier.arrive", decode_arrive},
      {"mbarrier.arrive_drop", decode_arrive_drop},
      {"mbarrier.test_wait", decode_test_wait},
      {"mbarrier.try_wait", decode_try_wait},
      {"mbarrier.pending_count", decode_pending_count},
      {"cp.async.mbarrier.arrive", decode_arrive_after_copies},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
