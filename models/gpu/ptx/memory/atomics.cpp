#include <array>
#include <systole/ptx/memory/combine.hpp>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>
#include <utility>

namespace systole::ptx::memory {
namespace {

struct Update {
  Type type;
  std::size_t count = 1;
  Combine in_global = nullptr;
  Combine in_shared = nullptr;
  bool compares = false;
};

Update reducing_update(Reduction reduction, Type type, std::size_t count) {
  return {type, count, combine_for(reduction, type), combine_in_shared_for(reduction, type)};
}

Update take_swap(Decoder& decoder, bool compares) {
  using enum Type;
  const Type type = compares ? decoder.take_type({kB16, kB32, kB64, kB128}) : decoder.take_type({kB32, kB64, kB128});
  if (type == kB128 && compares) {
    decoder.refuse("a compare-and-swap of 128 bits is not modelled; one of 16, 32 or 64 bits is");
  }
  if (type == kB16 || type == kB128) {
    decoder.needs(type == kB16 ? 70 : 90);
  }
  const Combine combine = compares ? compare_and_swap_for(element_size_of(type)) : exchange_for(element_size_of(type));
  return {type, 1, combine, combine, compares};
}

Architecture first_with_atomics_on(Type type) {
  if (type == Type::kBf16 || type == Type::kBf16x2) {
    return 90;
  }
  return type == Type::kF16 ? 70 : 60;
}

Update take_reducing_update(Decoder& decoder, Space space) {
  const Reduction reduction = take_reduction(decoder);
  const Type type = take_reduced_type(decoder, reduction);
  const std::size_t count = take_vector(decoder);
  if (is_float(type)) {
    decoder.needs(count > 1 ? 90 : first_with_atomics_on(type));
  }
  if (count == 1 && is_float(type) && reduction != Reduction::kAdd) {
    decoder.refuse("the least or greatest of floats needs a vector: .v2, .v4 or .v8");
  }
  if (count > 1 && (!is_float(type) || type == Type::kF64 || count * bits_of(type) > 128 || space == Space::kShared)) {
    decoder.refuse("a vector holds up to 128 bits of f16, bf16 or f32, in global memory");
  }
  return reducing_update(reduction, type, count);
}

/// The address is at `operand`, and the values follow it.
Instruction atomic_at(Decoder& decoder, std::size_t operand, Space space, const Update& update) {
  const auto address = decoder.address(operand, space);
  if (address.space != Space::kGeneric && address.space != Space::kGlobal && address.space != Space::kShared) {
    decoder.refuse("atomics work on global and shared memory");
  }
  auto inputs = decoder.inputs(operand + 1, update.type, update.count);
  const bool depends_on_address = address.space == Space::kGeneric && update.in_shared != update.in_global;
  const Atomic atomic{.place = place_of(address),
                      .element_size = element_size_of(update.type),
                      .elements = static_cast<std::uint8_t>(inputs.size()),
                      .combine = address.space == Space::kShared ? update.in_shared : update.in_global,
                      .combine_in_shared = depends_on_address ? update.in_shared : nullptr};
  inputs.insert(inputs.begin(), address.base);
  if (update.compares) {
    inputs.push_back(decoder.input(operand + 2, update.type));
  }
  return {.action = atomic, .inputs = std::move(inputs), .cost = kAccessCost};
}

/// Emits it, after a fence if it releases.
void emit_in_order(Decoder& decoder, Instruction instruction, bool may_acquire) {
  const bool releases = decoder.take("release") || (may_acquire && decoder.take("acq_rel"));
  if (releases || decoder.take("relaxed") || (may_acquire && decoder.take("acquire"))) {
    decoder.needs(70);
  }
  const Scope scope = take_scope(decoder).value_or(Scope::kGpu);
  if (take_cache_policy(decoder) && std::get<Atomic>(instruction.action).place.space == Space::kShared) {
    decoder.refuse(".L2::cache_hint is for global memory");
  }
  if (releases) {
    emit_fence(decoder, scope);
  }
  decoder.emit(std::move(instruction));
}

void decode_atom(Decoder& decoder) {
  const Space space = take_global_or_shared(decoder);
  const auto swap = decoder.take_one_of({"exch", "cas"});
  const Update update = swap ? take_swap(decoder, *swap == 1) : take_reducing_update(decoder, space);
  Instruction instruction = atomic_at(decoder, 1, space, update);
  instruction.outputs = decoder.outputs(0, update.type, update.count);
  emit_in_order(decoder, std::move(instruction), true);
}

void decode_red(Decoder& decoder) {
  const Space space = take_global_or_shared(decoder);
  emit_in_order(decoder, atomic_at(decoder, 0, space, take_reducing_update(decoder, space)), false);
}

void decode_red_async(Decoder& decoder) {
  const Space space = take_remote_space(decoder);
  require(decoder, "relaxed");
  require(decoder, "cluster");
  const Reduction reduction = take_reduction(decoder);
  const Type type = take_reduced_type(decoder, reduction);
  check_remote_reduction(decoder, reduction, type);
  decoder.emit(atomic_at(decoder, 0, space, reducing_update(reduction, type, 1)));
  emit_completion(decoder, 2, space, element_size_of(type));
}

}  // namespace

std::span<const Opcode> atomic_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"atom", decode_atom},
      {"red", decode_red},
      {"red.async", decode_red_async},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
