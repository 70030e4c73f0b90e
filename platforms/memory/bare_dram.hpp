#pragma once

#include <systole/base/platform.hpp>
#include <systole/common/register_bank.hpp>
#include <systole/dram/dram.hpp>
#include <systole/dram/trace_player.hpp>
#include <systole/memory/bare_dram_config.hpp>

namespace systole {

/// One DRAM, and a player of traces. It has no registers, so its socket answers every access with an address error.
class BareDram : public Platform {
 public:
  using Config = BareDramConfig;

  BareDram(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

  TracePlayer& player() { return player_; }

 private:
  RegisterBank no_registers_;
  TargetSocket inner_;
  Dram hbm_;
  TracePlayer player_;
};

}  // namespace systole
