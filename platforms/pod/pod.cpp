#include <systole/pod/pod.hpp>

namespace systole {
namespace {

Router::Config windows_on_chips(std::size_t chips, Frequency clock) {
  Router::Config config{.clock = clock, .inputs = {0}, .outputs = {}};
  for (unsigned chip = 0; chip < chips; ++chip) {
    config.outputs.push_back({chip_address(chip, 0), Bytes{chip_address(1, 0)}});
  }
  return config;
}

}  // namespace

Pod::Pod(const sc_core::sc_module_name& name, Parts parts, const SharedClock& clock)
    : Platform(name, clock->frequency(), clock),
      parts_(std::move(parts)),
      router_("router", windows_on_chips(parts_.chips.size(), clock->frequency()), clock) {
  registers.bind(router_.input(0));
  for (std::size_t number = 0; number < parts_.chips.size(); ++number) {
    router_.output(number).bind(parts_.chips[number]->registers);
    adopt(*parts_.chips[number]);
  }
  for (const auto& module : parts_.switches) {
    adopt(*module);
  }
}

}  // namespace systole
