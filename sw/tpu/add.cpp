// y = x + w. The matrices pass as flat runs of elements, so that narrow ones fill the VPU's lanes too.
#include <systole/hal/kernels/vector_arguments.hpp>
#include <systole/hal/kernels/vector_programs.hpp>

#include "vector_stream.hpp"

namespace {

using namespace systole::hal;

enum Slot : uint8_t { kFloats, kIntegers };

/// A stretch of the elements, and where its inputs are in VMEM.
struct Block {
  Extent elements;
  Address x = 0;
  Address w = 0;
};

}  // namespace

int kernel_main() {
  const auto plan = arguments<AddArguments>();
  const uint64_t size = size_of(plan.type);
  Allocator allocator;
  VectorStream stream(allocator);
  TwoBuffers xs(allocator, plan.block * size);
  TwoBuffers ws(allocator, plan.block * size);
  TwoBuffers ys(allocator, plan.block * size);

  const auto fetch = [&](uint64_t start) {
    const Block block{{start, smaller(plan.block, plan.elements - start)}, xs.next(), ws.next()};
    if (block.elements.size > 0) {
      stream.fetch(block.x, {plan.x + start * size}, 1, block.elements.size * size);
      stream.fetch(block.w, {plan.w + start * size}, 1, block.elements.size * size);
    }
    return block;
  };
  // Whole rows, then what is left as a shorter one.
  const auto add = [&](const Block& block, Address y) {
    for (uint64_t done = 0; done < block.elements.size;) {
      const uint64_t cols = smaller(plan.width, block.elements.size - done);
      const uint64_t rows = (block.elements.size - done) / cols;
      const auto tile = [&](Address buffer) { return VpuOperand::dense(buffer + done * size, cols, plan.type); };
      stream.compute({is_float(plan.type) ? kFloats : kIntegers,
                      static_cast<uint32_t>(rows),
                      {tile(block.x), tile(block.w), tile(y)}});
      done += rows * cols;
    }
  };

  Block next = fetch(0);
  vpu_at().load(kFloats, vpu::programs::kAdd);
  vpu_at().load(kIntegers, vpu::programs::kAddIntegers);
  while (next.elements.size > 0) {
    const Block block = next;
    stream.begin();
    next = fetch(block.elements.start + block.elements.size);
    const Address y = ys.next();
    add(block, y);
    stream.store({plan.y + block.elements.start * size}, y, 1, block.elements.size * size);
  }
  stream.drain();
  return 0;
}
