// Runs on the SoC's RISC-V host, and drives each TensorCore in a different way.
#include <systole/hal/firmware.hpp>

#include "request.hpp"

using namespace systole::hal;

/// Where the host finds what a core knows as `address`.
constexpr Address on_core(int core, Address address) { return kCores[core] + address - map::kRegisters; }
constexpr Address kControl = on_core(0, map::kControl);

/// The host polls the units, where it could also sleep on their core's interrupt.
struct PollingBus : CoreBus {
  static void sleep(Interrupt /*line*/) {}
};

/// Core 1 runs no firmware. The host queues commands at its units, and semaphores order them.
void command_units(const MxuCommand& product) {
  DmaDriver<PollingBus> dma({}, on_core(1, map::dma(0)));
  MxuDriver<PollingBus> mxu({}, on_core(1, map::mxu(0)));
  const uint64_t count = CoreBus::read(semaphores::kValue.at(on_core(1, map::kSemaphores), 0));
  const auto after = [count](uint64_t steps) { return SemaphoreCount::of(0, count + steps); };
  const SemaphoreCount step = SemaphoreCount::of(0, 1);

  MxuCommand in_vmem = product;
  in_vmem.a.address = map::kVmem;
  in_vmem.b.address = in_vmem.a.from(product.m, 0).address;
  in_vmem.c.address = in_vmem.b.from(product.k, 0).address;
  dma.submit(copy_rows(product.a, in_vmem.a, product.m, product.a.stride), {.signal = {step}});
  dma.submit(copy_rows(product.b, in_vmem.b, product.k, product.b.stride), {.signal = {step}});
  mxu.submit(in_vmem, {.wait = {after(2)}, .signal = {step}});
  dma.submit(copy_rows(in_vmem.c, product.c, product.m, product.c.stride), {.wait = {after(3)}});
  dma.drain();
}

int kernel_main() {
  const auto request = arguments<Request>();

  // Core 0 runs the matmul kernel: write its arguments, and ring the doorbell.
  for (uint64_t i = 0; i < sizeof request.for_core0 / 8; ++i) {
    CoreBus::write(control::kArguments.at(kControl, i), read_control(control::kArguments, i));
  }
  if (request.use[0] != 0) {
    CoreBus::write(control::kStart.at(kControl), 1);
  }
  if (request.use[1] != 0) {
    command_units(request.for_core1);
  }

  CoreBus::write(unit::kIrqEnable.at(kControl), unit::kIdle | unit::kFault);
  CoreBus::sleep(Interrupt::kUnits);
  CoreBus::write(unit::kIrqEnable.at(kControl), 0);
  return (CoreBus::read(unit::kStatus.at(kControl)) & unit::kFault) != 0 ? 1 : 0;
}
