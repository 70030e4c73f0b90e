#pragma once

#include <map>
#include <random>
#include <systole/conformance/access.hpp>
#include <systole/conformance/finding.hpp>

namespace systole::conformance {

/// The initiator's side of the base protocol's four phases. It ends each response in a random one of the ways allowed,
/// often late, and holds the target to the rules.
class PhaseInitiator {
 public:
  PhaseInitiator(tlm::tlm_initiator_socket<>& socket, Findings& findings, std::uint64_t seed)
      : socket_(socket), findings_(findings), random_(seed) {}

  /// Returns when the transaction has ended. Several threads may be in it at once.
  void transport(Access& access);

  tlm::tlm_sync_enum backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase, sc_core::sc_time& delay);

 private:
  enum class Stage : std::uint8_t { kRequested, kAccepted, kResponding, kEnded };

  struct Flight {
    Access* access = nullptr;
    Stage stage = Stage::kRequested;
    sc_core::sc_time at;  ///< Of its latest phase.
    sc_core::sc_event moved;
  };

  void request(Flight& flight);
  tlm::tlm_sync_enum forward(Flight& flight, tlm::tlm_phase& phase, sc_core::sc_time& delay);
  void hear(Flight& flight, const tlm::tlm_phase& phase, const sc_core::sc_time& delay);
  void move(Flight& flight, Stage stage, const sc_core::sc_time& delay);
  static void await_beyond(Flight& flight, Stage stage);
  void report(const Flight& flight, std::string_view what);
  sc_core::sc_time pause(std::uint64_t most_ns);

  tlm::tlm_initiator_socket<>& socket_;
  Findings& findings_;
  std::mt19937_64 random_;
  std::map<const tlm::tlm_generic_payload*, Flight> flights_;
  bool requesting_ = false;
  sc_core::sc_event request_ended_;
  const Flight* responding_ = nullptr;
  bool in_forward_call_ = false;
};

}  // namespace systole::conformance
