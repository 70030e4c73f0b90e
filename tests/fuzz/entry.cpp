#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <systemc>

#include "targets.hpp"

/// SystemC's library wants one, although libFuzzer has main().
int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

/// SYSTOLE_FUZZ names the target.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace systole::fuzz;
  static const std::map<std::string, void (*)(std::string_view)> targets{{"csv", fuzz_csv},
                                                                         {"elf", fuzz_elf},
                                                                         {"firmware", fuzz_firmware},
                                                                         {"gdb", fuzz_gdb},
                                                                         {"ini", fuzz_ini},
                                                                         {"layers", fuzz_layers},
                                                                         {"npy", fuzz_npy},
                                                                         {"ptx", fuzz_ptx},
                                                                         {"quantity", fuzz_quantity},
                                                                         {"registers", fuzz_registers},
                                                                         {"stablehlo", fuzz_stablehlo},
                                                                         {"trace", fuzz_trace},
                                                                         {"yaml", fuzz_yaml}};
  static const char* const name = std::getenv("SYSTOLE_FUZZ");
  static const auto target = targets.at(name != nullptr ? name : "");
  allow_refusal([&] { target({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
