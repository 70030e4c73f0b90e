// The instructions that reach a buffer on every GPU of an NVLink domain at once.
#include <array>
#include <systole/ptx/memory/combine.hpp>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>
#include <utility>

namespace systole::ptx::memory {
namespace {

struct MultimemForm {
  Type type;
  std::size_t count;
  Space space;
  bool ordered;
  std::optional<Scope> synchronises;
};

/// `synchronising` is "acquire" or "release".
MultimemForm take_multimem_form(Decoder& decoder, std::string_view synchronising) {
  using enum Type;
  decoder.needs(90);
  if (decoder.take_one_of({"e5m2", "e5m2x2", "e5m2x4", "e4m3", "e4m3x2", "e4m3x4", "acc::f16"})) {
    refuse_as_later(decoder, "multimem on 8-bit floats");
  }
  const bool weak = decoder.take("weak");
  const auto semantics = weak ? std::nullopt : decoder.take_one_of({"relaxed", synchronising});
  const Scope scope = (weak ? std::nullopt : take_scope(decoder)).value_or(Scope::kSystem);
  const Space space = decoder.take("global") ? Space::kGlobal : Space::kGeneric;
  const std::size_t count = take_vector(decoder);
  const Type type = decoder.take_type({kB32, kB64, kU32, kU64, kS32, kS64, kF16, kF16x2, kBf16, kBf16x2, kF32, kF64});
  const std::size_t bits = count * bits_of(type);
  if (bits < 32 || bits > 128 || (count > 1 && (!is_float(type) || type == kF64))) {
    decoder.refuse("it moves 32, 64 or 128 bits, and only f16, bf16 and f32 come in vectors");
  }
  return {type, count, space, semantics.has_value(), semantics == 1U ? std::optional(scope) : std::nullopt};
}

Reduction take_multimem_reduction(Decoder& decoder, Type type) {
  const Reduction reduction = take_reduction(decoder);
  if (reduction == Reduction::kIncrement || reduction == Reduction::kDecrement ||
      combine_for(reduction, type) == nullptr) {
    decoder.refuse(".and, .or and .xor take bits; .min and .max integers, f16 or bf16; and .add integers or floats");
  }
  return reduction;
}

void decode_multimem_load(Decoder& decoder) {
  const MultimemForm form = take_multimem_form(decoder, "acquire");
  const Reduction reduction = take_multimem_reduction(decoder, form.type);
  const bool in_singles = decoder.take("acc::f32");
  if (in_singles && (!is_float(form.type) || form.type == Type::kF32 || form.type == Type::kF64)) {
    decoder.refuse(".acc::f32 is for f16 and bf16");
  }
  const auto address = decoder.address(1, form.space);
  const Load load{.place = place_of(address),
                  .element_size = element_size_of(form.type),
                  .skips_l1 = true,
                  .ordered = form.ordered,
                  .multimem = {reduction, form.type, in_singles && reduction == Reduction::kAdd}};
  decoder.emit({.action = load,
                .outputs = decoder.outputs(0, form.type, form.count),
                .inputs = {address.base},
                .cost = kAccessCost});
}

template <class Write>
void emit_multimem_write(Decoder& decoder, const MultimemForm& form, Write write) {
  const auto address = decoder.address(0, form.space);
  auto inputs = decoder.inputs(1, form.type, form.count);
  inputs.insert(inputs.begin(), address.base);
  write.place = place_of(address);
  write.element_size = element_size_of(form.type);
  write.multimem = true;
  if (form.synchronises) {
    emit_fence(decoder, *form.synchronises);
  }
  decoder.emit({.action = write, .inputs = std::move(inputs), .cost = kAccessCost});
}

void decode_multimem_store(Decoder& decoder) {
  const MultimemForm form = take_multimem_form(decoder, "release");
  emit_multimem_write(decoder, form, Store{.place = {}, .ordered = form.ordered});
}

void decode_multimem_red(Decoder& decoder) {
  const MultimemForm form = take_multimem_form(decoder, "release");
  const Reduction reduction = take_multimem_reduction(decoder, form.type);
  if (is_float(form.type) && reduction != Reduction::kAdd) {
    decoder.refuse("on floats it can only add");
  }
  emit_multimem_write(decoder, form,
                      Atomic{.place = {},
                             .elements = static_cast<std::uint8_t>(form.count),
                             .combine = combine_for(reduction, form.type)});
}

void refuse_multimem_copy(Decoder& decoder) {
  decoder.refuse("bulk copies to a multicast address are not modelled; use multimem.st or multimem.red");
}

}  // namespace

std::span<const Opcode> multimem_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"multimem.ld_reduce", decode_multimem_load},
      {"multimem.st", decode_multimem_store},
      {"multimem.red", decode_multimem_red},
      {"multimem.cp", refuse_multimem_copy},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
