#pragma once

#include <tlm_utils/multi_passthrough_initiator_socket.h>
#include <tlm_utils/multi_passthrough_target_socket.h>

#include <systemc>
#include <vector>

/// The SoC's own bus: plain TLM-2.0, with nothing of Systole's.
class Bus : public sc_core::sc_module {
 public:
  sc_dt::uint64 last_address = 0;
  int last_initiator = 0;

  explicit Bus(const sc_core::sc_module_name& name) : sc_module(name) { in_.register_b_transport(this, &Bus::route); }

  /// `offset` is added to the initiator's addresses.
  template <class Socket>
  void add_initiator(Socket& socket, sc_dt::uint64 offset = 0) {
    socket.bind(in_);
    offsets_.push_back(offset);
  }

  template <class Socket>
  void add_target(Socket& socket, sc_dt::uint64 base, sc_dt::uint64 size) {
    out_.bind(socket);
    windows_.push_back({base, size});
  }

 private:
  struct Window {
    sc_dt::uint64 base;
    sc_dt::uint64 size;
  };

  void route(int initiator, tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
    last_initiator = initiator;
    last_address = payload.get_address() + offsets_[static_cast<std::size_t>(initiator)];
    for (int target = 0; const auto& [base, size] : windows_) {
      if (last_address - base < size) {
        payload.set_address(last_address - base);
        return out_[target]->b_transport(payload, delay);
      }
      ++target;
    }
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
  }

  tlm_utils::multi_passthrough_target_socket<Bus> in_{"in"};
  tlm_utils::multi_passthrough_initiator_socket<Bus> out_{"out"};
  std::vector<sc_dt::uint64> offsets_;
  std::vector<Window> windows_;
};
