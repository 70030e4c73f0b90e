#include <array>
#include <systole/scalar/isa/instruction.hpp>
#include <systole/scalar/isa/state.hpp>
#include <vector>

namespace systole::riscv {
namespace {

using OpcodeIndex = std::array<std::vector<Encoding>, 128>;

OpcodeIndex index_by_opcode() {
  OpcodeIndex index;
  for (const auto family : {integer_encodings(), multiply_encodings(), load_store_encodings(), atomic_encodings(),
                            float_encodings(), system_encodings()}) {
    for (const Encoding& encoding : family) {
      index[field(encoding.match, 6, 0)].push_back(encoding);
    }
  }
  return index;
}

std::uint64_t immediate_of(std::uint32_t w, Format format) {
  switch (format) {
    case Format::kI:
      return sign_extend(field(w, 31, 20), 12);
    case Format::kS:
      return sign_extend(field(w, 31, 25, 5) | field(w, 11, 7), 12);
    case Format::kB:
      return sign_extend(field(w, 31, 31, 12) | field(w, 7, 7, 11) | field(w, 30, 25, 5) | field(w, 11, 8, 1), 13);
    case Format::kU:
      return field(w, 31, 12, 12);
    case Format::kJ:
      return sign_extend(field(w, 31, 31, 20) | field(w, 19, 12, 12) | field(w, 20, 20, 11) | field(w, 30, 21, 1), 21);
    case Format::kR:
      break;
  }
  return w;
}

Address illegal(State& s, const Instruction& /*unused*/, Address pc) { return s.raise_illegal(pc); }

}  // namespace

Instruction decode(std::uint32_t word) {
  static const OpcodeIndex kIndex = index_by_opcode();
  const bool compressed = is_compressed(word);
  const std::uint32_t full = compressed ? expand(static_cast<std::uint16_t>(word)) : word;
  Instruction instruction{.execute = illegal,
                          .rd = static_cast<std::uint8_t>(field(full, 11, 7)),
                          .rs1 = static_cast<std::uint8_t>(field(full, 19, 15)),
                          .rs2 = static_cast<std::uint8_t>(field(full, 24, 20)),
                          .length = static_cast<std::uint8_t>(compressed ? 2 : 4)};
  for (const Encoding& encoding : kIndex[field(full, 6, 0)]) {
    if ((full & encoding.mask) == encoding.match) {
      instruction.execute = encoding.execute;
      instruction.immediate = static_cast<std::int32_t>(immediate_of(full, encoding.format));
      break;
    }
  }
  return instruction;
}

}  // namespace systole::riscv
