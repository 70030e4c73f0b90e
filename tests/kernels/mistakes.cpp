// One mistake for each value of `which`. Tests find a line by the name in its comment.
#include <systole/hal/kernel.hpp>

using namespace systole::hal;

namespace {

volatile uint64_t sink = 0;

// NOLINTNEXTLINE(misc-no-recursion)
[[gnu::noinline]] uint64_t descend(uint64_t depth) { return sink == 1 ? 0 : descend(depth + 1) ^ sink; }  // :recurse

void copy(Address from, Address to, uint64_t bytes, const Sync& sync = {}, Site site = Site::here()) {
  dma_at(0).submit({from, to, bytes}, sync, site);
}

void wait_for_ever(const Array& x, int32_t which) {
  if (which == 0) {
    copy(x.address, map::kVmem, 4, {.signal = {SemaphoreCount::of(3, 2)}});
    copy(x.address, map::kVmem + 4, 4, {.wait = {SemaphoreCount::of(5, 1)}});  // :stuck
    wait(SemaphoreCount::of(3, 7));                                            // :deadlock
  }
  // NOLINTBEGIN(bugprone-infinite-loop): that is the mistake
  while (which == 1) {
    copy(x.address, map::kVmem, 4, {.wait = {SemaphoreCount::of(5, 1)}});
  }
  while (which == 2) {
    asm volatile("nop");  // :spin
  }
  while (which == 3 && CoreBus::read(semaphores::kValue.at(map::kSemaphores)) == 0) {
  }
  while (which == 4) {
    sink = sink + 1;
    copy(x.address + sink % 7, map::kVmem, 64);
  }
  // NOLINTEND(bugprone-infinite-loop)
}

void mistakes(Array x, int32_t which) {
  const Address vmem_end = map::kVmem + read_control(control::kVmemSize);
  switch (which) {
    case 5:
      return copy(x.address, vmem_end - 16, 64);  // :vmem
    case 6:
      return copy(x.address + 8, map::kVmem, x.bytes());  // :buffer
    case 7:
      return CoreBus::write(x.address + x.bytes() + 24, 1);  // :store
    case 8:
      sink = CoreBus::read(sink + 8);  // :null
      return;
    case 9:
      asm volatile(".word 0xffffffff");  // :illegal
      return;
    case 10:
      sink = descend(0);
      return;
    case 11:
      return copy(0x1234'5678'0000'0000, map::kVmem, 64);  // :late
    case 12:
      memset(__builtin_bit_cast(void*, sink), 0, sink + 100);  // :memset
      sink = 2;
      return;
    case 13:
      __builtin_bit_cast(void (*)(), sink + 2)();  // :jump
      sink = 2;
      return;
    case 14:
      fail("x has %u columns", x.cols);  // :fail
    default:
      wait_for_ever(x, which);
  }
}

}  // namespace

SYSTOLE_KERNEL(mistakes);
