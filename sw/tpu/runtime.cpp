// What every kernel needs around it. The core starts with its stack pointer set and its variables initialised.
#include <stddef.h>

#include <systole/hal/firmware.hpp>

extern "C" {

using Constructor = void (*)();
extern const Constructor systole_constructors[];
extern const Constructor systole_constructors_end[];

[[noreturn]] void _start() {
  namespace hal = systole::hal;
  for (const Constructor* constructor = systole_constructors; constructor != systole_constructors_end; ++constructor) {
    (*constructor)();
  }
  hal::CoreBus::write(hal::control::kExit.at(hal::map::kControl), static_cast<uint64_t>(kernel_main()));
  __builtin_trap();
}

// The compiler calls these two even in freestanding code. The core allows misaligned words.

using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;

void* memcpy(void* to, const void* from, size_t size) {
  auto* out = static_cast<unsigned char*>(to);
  const auto* in = static_cast<const unsigned char*>(from);
  for (; size >= sizeof(Word); size -= sizeof(Word), out += sizeof(Word), in += sizeof(Word)) {
    *reinterpret_cast<Word*>(out) = *reinterpret_cast<const Word*>(in);
  }
  while (size-- > 0) {
    *out++ = *in++;
  }
  return to;
}

void* memset(void* to, int value, size_t size) {
  auto* out = static_cast<unsigned char*>(to);
  const auto byte = static_cast<unsigned char>(value);
  for (; size >= sizeof(Word); size -= sizeof(Word), out += sizeof(Word)) {
    *reinterpret_cast<Word*>(out) = byte * 0x0101'0101'0101'0101ULL;
  }
  while (size-- > 0) {
    *out++ = byte;
  }
  return to;
}
}
