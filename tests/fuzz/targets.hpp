#pragma once

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <systole/common/errors.hpp>

/// Each reads any bytes. It may throw InputError; any other exception, crash, hang or great use of memory is a fault.
namespace systole::fuzz {

void fuzz_csv(std::string_view input);
void fuzz_elf(std::string_view input);
void fuzz_firmware(std::string_view input);
void fuzz_gdb(std::string_view input);
void fuzz_ini(std::string_view input);
void fuzz_layers(std::string_view input);
void fuzz_npy(std::string_view input);
void fuzz_ptx(std::string_view input);
void fuzz_quantity(std::string_view input);
void fuzz_registers(std::string_view input);
void fuzz_stablehlo(std::string_view input);
void fuzz_trace(std::string_view input);
void fuzz_yaml(std::string_view input);

/// A file in memory that holds the input, until the next call.
std::filesystem::path input_file(std::string_view input);

template <class Read>
void allow_refusal(const Read& read) {
  try {
    read();
  } catch (const InputError&) {
    return;
  }
}

inline void expect(bool holds) {
  if (!holds) {
    std::abort();
  }
}

}  // namespace systole::fuzz
