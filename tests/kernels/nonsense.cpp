// Writes seeded random values to random registers.
#include <systole/hal/kernel.hpp>

using namespace systole::hal;

namespace {

class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t roll() {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;  // Knuth's MMIX.
    return state_ ^ state_ >> 32U;
  }

  uint64_t below(uint64_t limit) { return roll() % limit; }

  template <class T, unsigned kCount>
  T pick(const T (&choices)[kCount]) {
    return choices[below(kCount)];
  }

 private:
  uint64_t state_;
};

constexpr auto kDouble = vpu::compile([](vpu::Builder& p) { p.columns(0, [&] { p.store(1, p.load(0) * 2.0F); }); });

void nonsense(Array x, uint64_t seed) {
  Dice dice(seed);
  // Sound commands first, so that a few wild words reach beyond the first check of each descriptor.
  const Matrix a{map::kVmem, 256};
  VpuDriver<CoreBus> vector({}, map::kVpu);
  vector.load(0, kDouble);
  dma_at(0).submit(copy_rows(x.plane(), a, 4, 64));
  mxu_at(0).submit({.m = 8, .n = 8, .k = 8, .a = a, .b = a, .c = a.from(64, 0)});
  vector.submit({.rows = 8, .operands = {{a, 8, DataType::kF32}, {a.from(128, 0), 8, DataType::kF32}}});

  for (int i = 0; i < 200; ++i) {
    const uint64_t value = dice.pick({dice.roll(), dice.roll() >> dice.below(64), uint64_t{1} << dice.below(64),
                                      dice.below(4), 0 - dice.below(4), map::kVmem + dice.below(4096),
                                      map::kDataMemory + dice.below(64), map::kControl + 8 * dice.below(8),
                                      x.address + dice.below(64), dice.below(4) << 16U | dice.below(40)});
    const Address unit = dice.pick({map::dma(0), map::mxu(0), map::kVpu});
    const Address field = unit + queue::kDescriptor + 8 * dice.below(12);
    const Address other = dice.pick(
        {unit::kIrqEnable.at(unit), queue::kSite.at(unit, dice.below(9)), unit + 8 * dice.below(512),
         vpu::kCodeAddress.at(map::kVpu, dice.below(4)), vpu::kLoad.at(map::kVpu), map::kControl + 8 * dice.below(6),
         semaphores::kWatch.at(map::kSemaphores, dice.below(2)), map::kHostDma + 8 * dice.below(8)});
    CoreBus::write(dice.below(4) == 0 ? other : field, value);
    CoreBus::write(queue::kSubmit.at(unit), 1);
    while (CoreBus::read(queue::kPending.at(unit)) > 4) {
    }
  }
}

}  // namespace

SYSTOLE_KERNEL(nonsense);
