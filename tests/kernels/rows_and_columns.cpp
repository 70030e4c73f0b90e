// Sums along the slice's rows and its columns in turn, in place. Ranks dawdle unequally, so that some run ahead into
// the next collective, and every other round is only polled.
#include <systole/hal/collective.hpp>
#include <systole/hal/kernel.hpp>

using namespace systole::hal;

namespace {

CollectiveArguments sum_along(unsigned axis, const Array& x) {
  const Torus torus = slice_shape();
  const Coordinates own = torus.coordinates(my_rank());
  const uint32_t size = torus.size[axis];
  const auto at = [&](uint32_t position) {
    Coordinates where = own;
    where.at[axis] = position % size;
    return torus.place_at(where);
  };
  return {.in = x.address,
          .out = x.address,
          .vmem = map::kVmem,
          .bytes = x.bytes(),
          .room = 512,
          .axes = {{size, own.at[axis], at(own.at[axis] + 1), at(own.at[axis] + size - 1)}},
          .rank = my_rank(),
          .row = 512,
          .type = DataType::kU32,
          .operation = vpu::Op::kAdd,
          .axis_count = 1,
          .channel = static_cast<uint8_t>(axis)};
}

void rows_and_columns(Array x, uint32_t rounds) {
  const CollectiveArguments plans[] = {sum_along(0, x), sum_along(1, x)};
  CollectiveEngine engine({});
  for (uint32_t round = 0; round < rounds; ++round) {
    for (const CollectiveArguments& plan : plans) {
      for (uint32_t i = 0; i < (my_rank() * 7 + round) % 5 * 3000; ++i) {
        asm volatile("");
      }
      engine.start(plan);
      while (round % 2 != 0 && !engine.poll()) {
      }
      engine.finish();
    }
  }
}

}  // namespace

SYSTOLE_KERNEL(rows_and_columns);
