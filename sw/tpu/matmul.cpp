// c = a * b, on one chip.
#include "matmul_stream.hpp"

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<MatmulArguments>();
  if (plan.product.m > 0 && plan.product.n > 0) {
    Allocator allocator;
    MatmulStream<Chaining::kNone> stream(plan, allocator);
    stream.run(plan.product);
    wait(stream.stored());
  }
  return 0;
}
