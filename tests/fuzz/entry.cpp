#include <cstddef>
#include <cstdint>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  systole::fuzz::allow_refusal(
      [&] { systole::fuzz::SYSTOLE_FUZZ_TARGET({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
