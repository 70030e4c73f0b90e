#pragma once

#include <tlm_utils/peq_with_get.h>
#include <tlm_utils/simple_target_socket.h>

#include <random>
#include <systole/conformance/access.hpp>
#include <systole/conformance/finding.hpp>

/// Memories for testing initiators.
namespace systole::conformance {

/// Bytes from address 0, for plain base-protocol payloads. It notes what initiators do wrong, and grants no DMI.
class TestMemory : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<TestMemory> socket;

  Data bytes;
  AddressRange failing{};  ///< An access that touches it gets TLM_GENERIC_ERROR_RESPONSE, and has no effect.
  std::vector<std::pair<Address, unsigned>> bursts;  ///< The address and length of each request so far.

  const Findings& findings() const { return findings_; }

 protected:
  /// Throws InputError for a size of 0, or above 1 GiB.
  TestMemory(const sc_core::sc_module_name& name, Bytes size);

  void receive(const tlm::tlm_generic_payload& payload);
  void execute(tlm::tlm_generic_payload& payload);
  void report(Rule rule, const tlm::tlm_generic_payload& payload, std::string_view what);

 private:
  unsigned debug(tlm::tlm_generic_payload& payload);

  Findings findings_;
};

/// Its b_transport first waits, and then adds to the delay.
class BlockingMemory : public TestMemory {
 public:
  sc_core::sc_time waits;
  sc_core::sc_time annotates;

  BlockingMemory(const sc_core::sc_module_name& name, Bytes size);

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay);
};

struct WaitingMemory : BlockingMemory {
  WaitingMemory(const sc_core::sc_module_name& name, Bytes size, const sc_core::sc_time& latency)
      : BlockingMemory(name, size) {
    waits = latency;
  }
};

struct AnnotatingMemory : BlockingMemory {
  AnnotatingMemory(const sc_core::sc_module_name& name, Bytes size, const sc_core::sc_time& latency)
      : BlockingMemory(name, size) {
    annotates = latency;
  }
};

struct FailingMemory : BlockingMemory {
  FailingMemory(const sc_core::sc_module_name& name, Bytes size, const AddressRange& where)
      : BlockingMemory(name, size) {
    failing = where;
  }
};

/// It implements only nb_transport_fw, and its socket converts blocking calls. It holds requests back, takes the base
/// protocol's shortcuts at random, and answers out of order, each time after `latency` to twice that.
class NonBlockingMemory : public TestMemory {
 public:
  NonBlockingMemory(const sc_core::sc_module_name& name, Bytes size, const sc_core::sc_time& latency,
                    std::uint64_t seed = 1);

 private:
  using SC_CURRENT_USER_MODULE = NonBlockingMemory;

  tlm::tlm_sync_enum forward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase, sc_core::sc_time& delay);
  tlm::tlm_sync_enum begin_request(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase, sc_core::sc_time& delay);
  void end_requests();
  void respond();
  sc_core::sc_time up_to(const sc_core::sc_time& most);

  sc_core::sc_time latency_;
  std::mt19937_64 random_;
  tlm_utils::peq_with_get<tlm::tlm_generic_payload> held_back_{"held_back"};
  tlm_utils::peq_with_get<tlm::tlm_generic_payload> ready_{"ready"};
  const tlm::tlm_generic_payload* requesting_ = nullptr;
  const tlm::tlm_generic_payload* responding_ = nullptr;
  sc_core::sc_event response_ended_;
};

}  // namespace systole::conformance
