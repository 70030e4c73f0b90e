#include <systole/base/unit_settings.hpp>
#include <systole/cost/cost_settings.hpp>
#include <systole/memory/bare_dram_config.hpp>

namespace systole {

Schema bare_dram_schema() {
  std::vector<Setting> settings = hbm_settings();
  settings.insert(settings.begin(), clock_setting());
  return with_cost_settings({"dram", settings});
}

BareDramConfig bare_dram_config(const Description& description) {
  return {description.get<Frequency>("clock"), hbm_config(description)};
}

}  // namespace systole
