#include <systole/hal/kernel.hpp>

using namespace systole::hal;

void hello(Array x) { printf("x is %u by %u, at %#x\n", x.rows, x.cols, x.address); }

SYSTOLE_KERNEL(hello);
