#pragma once

#include <memory>
#include <systemc>
#include <systole/conformance/finding.hpp>
#include <systole/conformance/target_config.hpp>
#include <tlm>

namespace systole::conformance {

class Tester;

/// Tries the corners of the TLM-2.0 base protocol on the target that it is bound to. It runs by itself once the
/// simulation starts, and must be the target's only active initiator.
class TargetBench : public sc_core::sc_module {
 public:
  using Config = TargetConfig;

  tlm::tlm_initiator_socket<> socket;

  /// Throws InputError for ranges that are empty, overlap or break the granule.
  TargetBench(const sc_core::sc_module_name& name, Config config);
  ~TargetBench() override;

  /// For a simulation that never runs dry: notified when the last check has ended.
  const sc_core::sc_event& done() const { return done_; }

  /// Empty only if every check has run to its end and found nothing.
  Findings findings() const;

 private:
  using SC_CURRENT_USER_MODULE = TargetBench;

  void start_of_simulation() override;
  void run();

  std::unique_ptr<Tester> tester_;
  bool finished_ = false;
  sc_core::sc_event done_;
};

}  // namespace systole::conformance
