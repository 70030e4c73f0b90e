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

// The compiler calls these even in freestanding code. The core allows misaligned words.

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

void* memmove(void* to, const void* from, size_t size) {
  // Our memcpy goes upwards, which is safe unless the destination starts inside the source.
  if (reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from) >= size) {
    return memcpy(to, from, size);
  }
  while (size-- > 0) {
    static_cast<unsigned char*>(to)[size] = static_cast<const unsigned char*>(from)[size];
  }
  return to;
}

int memcmp(const void* first, const void* second, size_t size) {
  int difference = 0;
  for (size_t i = 0; i < size && difference == 0; ++i) {
    difference = static_cast<const unsigned char*>(first)[i] - static_cast<const unsigned char*>(second)[i];
  }
  return difference;
}

size_t strlen(const char* text) {
  size_t length = 0;
  while (text[length] != 0) {
    ++length;
  }
  return length;
}

void __cxa_pure_virtual() { __builtin_trap(); }
}
