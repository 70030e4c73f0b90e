#include <array>
#include <map>
#include <systole/ptx/arithmetic/opcodes.hpp>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/opcodes.hpp>
#include <systole/ptx/matrix/opcodes.hpp>
#include <systole/ptx/memory/opcodes.hpp>

namespace systole::ptx::load {
namespace {

void decode_exit(Decoder& decoder) { decoder.emit({.action = Exit{}, .cost = kOneControl}); }

/// With no debugger to stop in, a breakpoint ends the kernel as a trap does.
void decode_trap(Decoder& decoder) { decoder.emit({.action = Trap{}, .cost = kOneControl}); }

constexpr auto kOwnOpcodes = std::to_array<Opcode>({
    {"cvta", decode_cvta},
    {"isspacep", decode_isspacep},
    {"mapa", decode_mapa},
    {"getctarank", decode_getctarank},
    {"exit", decode_exit},
    {"trap", decode_trap},
    {"brkpt", decode_trap},
});

using OpcodeIndex = std::map<std::string_view, void (*)(Decoder&)>;

OpcodeIndex index_opcodes() {
  OpcodeIndex index;
  for (const std::span<const Opcode> table :
       {std::span<const Opcode>(kOwnOpcodes), arithmetic_opcodes(), matrix_opcodes(), memory_opcodes()}) {
    for (const Opcode& opcode : table) {
      index.emplace(opcode.name, opcode.decode);
    }
  }
  return index;
}

}  // namespace

void decode_plain(StatementDecoder& decoder) {
  static const OpcodeIndex kIndex = index_opcodes();
  const std::vector<std::string_view>& words = decoder.statement().words;
  if (words[0] == "mov") {
    decode_mov(decoder);
    return;
  }
  const std::string mnemonic = decoder.statement().mnemonic();
  std::string_view name = mnemonic;
  for (std::size_t count = words.size(); count > 0; --count, name = name.substr(0, name.rfind('.'))) {
    if (const auto found = kIndex.find(name); found != kIndex.end()) {
      for (std::size_t word = 1; word < count; ++word) {
        decoder.take(words[word]);
      }
      found->second(decoder);
      return;
    }
  }
  decoder.refuse("this instruction is unknown or not supported");
}

}  // namespace systole::ptx::load
