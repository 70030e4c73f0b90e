#include <systole/base/platform.hpp>
#include <systole/scalar/scalar_core.hpp>

namespace systole {
namespace {

void collect(const sc_core::sc_object& parent, std::vector<Unit*>& units) {
  for (sc_core::sc_object* child : parent.get_child_objects()) {
    if (auto* unit = dynamic_cast<Unit*>(child)) {
      units.push_back(unit);
    } else {
      collect(*child, units);
    }
  }
}

}  // namespace

Platform::Platform(const sc_core::sc_module_name& name, Frequency frequency, SharedClock clock)
    : sc_module(name), registers("registers"), clock_(shared_or_own(std::move(clock), frequency, this->name())) {}

std::vector<Unit*> Platform::units() const {
  std::vector<Unit*> found;
  collect(*this, found);
  for (sc_core::sc_module* module : adopted_) {
    if (auto* unit = dynamic_cast<Unit*>(module)) {
      found.push_back(unit);
    } else {
      collect(*module, found);
    }
  }
  return found;
}

void Platform::load_firmware(const std::shared_ptr<const Program>& program) const {
  for (Unit* unit : units()) {
    if (auto* core = dynamic_cast<ScalarCore*>(unit)) {
      core->load_firmware(program);
    }
  }
}

}  // namespace systole
