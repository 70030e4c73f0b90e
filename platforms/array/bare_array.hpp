#pragma once

#include <memory>
#include <systole/array/bare_array_config.hpp>
#include <systole/base/platform.hpp>
#include <systole/bus/router.hpp>
#include <systole/mxu/mxu.hpp>
#include <systole/sram/sram.hpp>
#include <vector>

namespace systole {

/// MXUs on an ideal memory, with no firmware: the host writes their commands, at hal::map::mxu(). So its cycles are the
/// arrays' alone.
class BareArray : public Platform {
 public:
  using Config = BareArrayConfig;

  BareArray(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

 private:
  std::vector<std::unique_ptr<Mxu>> mxus_;
  std::unique_ptr<Sram> memory_;
  std::unique_ptr<Router> router_;
};

}  // namespace systole
