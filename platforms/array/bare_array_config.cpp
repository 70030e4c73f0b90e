#include <systole/array/bare_array_config.hpp>
#include <systole/base/unit_settings.hpp>
#include <systole/cost/cost_settings.hpp>

namespace systole {

Schema bare_array_schema() {
  std::vector<Setting> settings = mxu_settings();
  settings.insert(settings.begin(), clock_setting());
  return with_cost_settings({"array", settings});
}

BareArrayConfig bare_array_config(const Description& description) {
  return {small_count(description, "mxu.count"), mxu_config(description)};
}

}  // namespace systole
