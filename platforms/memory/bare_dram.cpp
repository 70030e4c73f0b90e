#include <systole/memory/bare_dram.hpp>

namespace systole {

BareDram::BareDram(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Platform(name, config.clock, std::move(clock)),
      no_registers_(this->clock()),
      inner_("inner", no_registers_),
      hbm_("hbm", {config.clock, config.hbm}, shared_clock()),
      player_("player", hbm_, shared_clock()) {
  registers.bind(inner_);
  player_.memory.bind(hbm_.socket);
}

}  // namespace systole
