#pragma once

#include <functional>
#include <span>
#include <systole/common/command.hpp>
#include <systole/common/unit.hpp>
#include <systole/host/address_book.hpp>
#include <systole/scalar/watchdog.hpp>
#include <unordered_set>

namespace systole::cli {

/// Stops a user's kernel for what hardware would let pass: touching device memory outside its buffers, and never
/// ending.
class KernelGuard : private CommandObserver {
 public:
  using Handler = std::function<void(std::string_view unit, const Diagnosis&)>;

  KernelGuard(std::span<Unit* const> units, const AddressBook& addresses, bool with_watchdog, Handler on_stray);

  bool expired() const { return watchdog_.expired(); }

 private:
  void on_submitted(std::string_view unit, const Command& command) override;
  void on_started(std::string_view /*unit*/, const Command& /*command*/) override {}
  void on_finished(std::string_view /*unit*/, const Command& /*command*/, Cycles /*at*/) override {}

  const AddressBook& addresses_;
  Handler on_stray_;
  Watchdog watchdog_;
  std::unordered_set<std::string_view> send_queues_;
};

}  // namespace systole::cli
