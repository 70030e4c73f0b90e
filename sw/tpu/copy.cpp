// y = x, from device memory to device memory. Each DMA engine takes one stretch.
#include <systole/hal/firmware.hpp>
#include <systole/hal/kernels/vector_arguments.hpp>

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<CopyArguments>();
  uint64_t engines = 0;
  for (uint64_t start = 0; start < plan.bytes; start += plan.share) {
    dma_at(engines++).submit({plan.x + start, plan.y + start, smaller(plan.share, plan.bytes - start)});
  }
  for (uint64_t engine = 0; engine < engines; ++engine) {
    dma_at(engine).drain();
  }
  return 0;
}
