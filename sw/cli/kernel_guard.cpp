#include "kernel_guard.hpp"

#include <fmt/core.h>

#include <systole/common/command_unit.hpp>
#include <systole/network/send_queue.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/scalar/scalar_core.hpp>

namespace systole::cli {

KernelGuard::KernelGuard(std::span<Unit* const> units, const AddressBook& addresses, bool with_watchdog,
                         Handler on_stray)
    : addresses_(addresses), on_stray_(std::move(on_stray)), watchdog_(chip_in(units.back()->name()).value_or(0) + 1) {
  for (Unit* unit : units) {
    if (auto* queue = dynamic_cast<CommandUnit*>(unit)) {
      queue->observe(*this);
      if (dynamic_cast<SendQueue*>(unit) != nullptr) {
        send_queues_.insert(unit->name());
      }
      if (with_watchdog) {
        queue->observe(watchdog_);
      }
    } else if (auto* core = dynamic_cast<ScalarCore*>(unit)) {
      core->guard_accesses([&addresses](const StridedRange& range) { return !addresses.strays(range); });
      if (with_watchdog) {
        core->set_watchdog(watchdog_);
      }
    }
  }
}

void KernelGuard::on_submitted(std::string_view unit, const Command& command) {
  const auto remote = send_queues_.contains(unit) ? SendQueue::destination_of(command) : std::nullopt;
  if (remote && addresses_.strays(*remote)) {
    on_stray_(unit,
              {fmt::format("command {}: remote write of {}", command.id, to_string(*remote)), command.site, remote});
  }
  for (const auto* ranges : {&command.reads, &command.writes}) {
    for (const StridedRange& range : *ranges) {
      if (addresses_.strays(range)) {
        const char* verb = ranges == &command.reads ? "read" : "write";
        on_stray_(unit, {fmt::format("command {}: {} of {}", command.id, verb, to_string(range)), command.site, range});
      }
    }
  }
}

}  // namespace systole::cli
