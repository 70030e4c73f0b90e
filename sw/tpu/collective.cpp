// One collective, as many times in a row as the host asks.
#include <systole/hal/collective.hpp>

using namespace systole::hal;

int kernel_main() {
  const auto launch = arguments<CollectiveLaunch>();
  if (launch.collective.core < launch.collective.cores) {
    CollectiveEngine engine({});
    for (uint64_t i = 0; i < launch.repeats; ++i) {
      engine.run(launch.collective);
    }
  }
  return 0;
}
