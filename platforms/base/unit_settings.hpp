#pragma once

#include <optional>
#include <systole/config/description.hpp>
#include <systole/config/schema.hpp>
#include <systole/dram/dram_config.hpp>
#include <systole/mxu/mxu_config.hpp>
#include <systole/vpu/vpu_config.hpp>
#include <vector>

// Settings of the units that several kinds of platform have, and the config structs that they fill.
namespace systole {

Setting clock_setting();

std::vector<Setting> mxu_settings();
MxuConfig mxu_config(const Description& description);

std::vector<Setting> vpu_settings();
std::optional<VpuConfig> vpu_config(const Description& description);

std::vector<Setting> hbm_settings();

/// Throws InputError, naming the place, if the settings contradict one another.
DramConfig hbm_config(const Description& description);

/// A count whose range its schema has checked.
unsigned small_count(const Description& description, std::string_view key);

/// A time, in whole cycles of the description's clock.
Cycles cycles_of(const Description& description, std::string_view key);

}  // namespace systole
