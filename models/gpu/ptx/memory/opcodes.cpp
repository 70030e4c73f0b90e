#include <array>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/opcodes.hpp>
#include <vector>

namespace systole::ptx {
namespace memory {
namespace {

void refuse_texture(Decoder& decoder) { decoder.refuse("textures are not modelled; read the data with ld.global"); }
void refuse_surface(Decoder& decoder) { decoder.refuse("surfaces are not modelled; use ld.global and st.global"); }
void refuse_later(Decoder& decoder) { decoder.refuse("it needs sm_100, and the model goes up to sm_90"); }

std::span<const Opcode> refused_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"tex", refuse_texture},
      {"tld4", refuse_texture},
      {"txq", refuse_texture},
      {"istypep", refuse_texture},
      {"suld", refuse_surface},
      {"sust", refuse_surface},
      {"sured", refuse_surface},
      {"suq", refuse_surface},
      {"st.bulk", refuse_later},
      {"clusterlaunchcontrol", refuse_later},
  });
  return kOpcodes;
}

std::vector<Opcode> all_families() {
  std::vector<Opcode> opcodes;
  for (const auto family : {load_and_store_opcodes(), atomic_opcodes(), hint_opcodes(), copy_opcodes(),
                            mbarrier_opcodes(), synchronisation_opcodes(), multimem_opcodes(), refused_opcodes()}) {
    opcodes.insert(opcodes.end(), family.begin(), family.end());
  }
  return opcodes;
}

}  // namespace
}  // namespace memory

std::span<const Opcode> memory_opcodes() {
  static const std::vector<Opcode> opcodes = memory::all_families();
  return opcodes;
}

}  // namespace systole::ptx
