#pragma once

#include <systole/hal/vpu_driver.hpp>
#include <systole/vpu/vpu.hpp>

#include "models/bench.hpp"
#include "models/numerics/samples.hpp"
#include "models/vpu/programs.hpp"

namespace systole::bench {

/// VMEM as on a TPU v5e.
inline constexpr SramConfig kVmem{.read_width = 12_KiB, .write_width = 4_KiB, .latency = 2_cycles};

struct VpuRig : Rig<Vpu, hal::VpuCommand> {
  using Rig::Rig;

  template <class Code>
  void load(unsigned slot, const Code& code) {
    host.poke(kSram, std::vector(code.data(), code.data() + code.size()));
    vpu.load(slot, kSram, code.size());
  }

  template <class Code>
  void run(const Code& code, const hal::VpuCommand& command) {
    load(command.program, code);
    vpu.submit(command);
    vpu.drain();
  }

  /// Holds these values, rounded, with a gap after each row.
  hal::VpuOperand tile(DataType type, std::size_t cols, const std::vector<double>& values) {
    const hal::VpuOperand operand{{next, cols * hal::size_of(type) + 3}, cols, type};
    for (auto row = values.begin(); row != values.end(); row += static_cast<std::ptrdiff_t>(cols)) {
      host.poke(next, samples::pack(type, {row, row + static_cast<std::ptrdiff_t>(cols)}));
      next += operand.stride;
      host.poke(next - 3, kGap);
    }
    return operand;
  }

  std::vector<double> values(hal::VpuOperand operand, std::size_t rows) {
    std::vector<double> all;
    const std::size_t width = operand.cols() * hal::size_of(operand.type());
    for (std::size_t row = 0; row < rows; ++row) {
      const Address start = operand.address + row * operand.stride;
      const std::vector<double> some = samples::unpack(operand.type(), host.peek<std::byte>(start, width));
      all.insert(all.end(), some.begin(), some.end());
      EXPECT_EQ(host.peek(start + width, 3), kGap);
    }
    return all;
  }

  inline static const Data kGap{0xff, 0xff, 0xff};
  hal::VpuDriver<Host::Bus> vpu{{&host}, kUnit};
  Address next = kSram + 1024;
};

}  // namespace systole::bench
