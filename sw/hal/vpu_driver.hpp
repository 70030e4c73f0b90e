#pragma once

#include <systole/hal/drivers.hpp>
#include <systole/hal/vpu_registers.hpp>

namespace systole::hal {

template <Bus B>
class VpuDriver : public QueueDriver<B, VpuCommand> {
 public:
  constexpr VpuDriver(B bus, Address base) : QueueDriver<B, VpuCommand>(bus, base), bus_(bus), base_(base) {}

  /// `code` is an address as the VPU sees it. The memory is free again when this returns.
  void load(unsigned slot, Address code, uint64_t words, Site site = Site::here()) {
    bus_.write(vpu::kCodeAddress.at(base_), code);
    bus_.write(vpu::kCodeWords.at(base_), words);
    bus_.write(vpu::kCodeSite.at(base_), uint64_t{site.line} << 32U | site.file);
    bus_.write(vpu::kLoad.at(base_), slot);
  }

  /// A Program or a Builder, for a caller whose own addresses the VPU shares.
  template <class Code>
  void load(unsigned slot, const Code& code, Site site = Site::here()) {
    // The unit reads the code behind the compiler's back.
    asm volatile("" : : "r"(code.data()) : "memory");
    load(slot, reinterpret_cast<uintptr_t>(code.data()), code.size(), site);
    asm volatile("" : : : "memory");
  }

 private:
  B bus_;
  Address base_;
};

}  // namespace systole::hal
