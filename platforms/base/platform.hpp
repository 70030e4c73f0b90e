#pragma once

#include <memory>
#include <systole/common/sockets.hpp>
#include <systole/common/unit.hpp>
#include <systole/scalar/program.hpp>
#include <vector>

namespace systole {

/// A whole machine, as a host sees it.
class Platform : public sc_core::sc_module {
 public:
  /// Reaches every register, and device memory at hal::map::kHbm.
  tlm::tlm_target_socket<> registers;

  CycleClock& clock() const { return *clock_; }

  /// Every unit in the module tree, in the order they were built.
  std::vector<Unit*> units() const;

  /// Gives every scalar core the same firmware. Throws InputError if it does not fit.
  void load_firmware(const std::shared_ptr<const Program>& program) const;

 protected:
  Platform(const sc_core::sc_module_name& name, Frequency frequency, SharedClock clock);

  const SharedClock& shared_clock() const { return clock_; }

  /// Counts a module's units among its own, although it is no child.
  void adopt(sc_core::sc_module& module) { adopted_.push_back(&module); }

 private:
  SharedClock clock_;
  std::vector<sc_core::sc_module*> adopted_;
};

}  // namespace systole
