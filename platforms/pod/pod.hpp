#pragma once

#include <memory>
#include <systole/base/platform.hpp>
#include <systole/bus/router.hpp>
#include <systole/pod/slice.hpp>
#include <vector>

namespace systole {

/// Chips of any kind, as one platform. Its register socket shows each at chip_address().
///
/// The chips are built beside it, not within it, so that their units have the names that they have alone, like
/// "chip3.core0.mxu1".
class Pod : public Platform {
 public:
  struct Parts {
    std::shared_ptr<void> fabric{};                               ///< Whatever the others need to outlive them.
    std::vector<std::unique_ptr<Platform>> chips{};               ///< By their numbers.
    std::vector<std::unique_ptr<sc_core::sc_module>> switches{};  ///< Other modules that have units.
  };

  /// All the parts run on `clock`.
  Pod(const sc_core::sc_module_name& name, Parts parts, const SharedClock& clock);

  Platform& chip(std::size_t number) const { return *parts_.chips.at(number); }
  std::size_t chip_count() const { return parts_.chips.size(); }

 private:
  Parts parts_;
  Router router_;
};

}  // namespace systole
