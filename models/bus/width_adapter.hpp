#pragma once

#include <bit>
#include <systemc>
#include <tlm>

namespace systole {

/// Joins sockets of two widths, in bits. Every call passes through unchanged, both ways, and takes no time: bandwidth
/// is a setting of the ports and the memories.
template <unsigned InputWidth, unsigned OutputWidth>
class WidthAdapter : public sc_core::sc_module, private tlm::tlm_fw_transport_if<>, private tlm::tlm_bw_transport_if<> {
  static_assert(std::endian::native == std::endian::little,
                "on a big-endian host the order of a payload's bytes depends on the socket's width");

 public:
  tlm::tlm_target_socket<InputWidth> input{"input"};
  tlm::tlm_initiator_socket<OutputWidth> output{"output"};

  explicit WidthAdapter(const sc_core::sc_module_name& name) : sc_module(name) {
    input.bind(static_cast<tlm::tlm_fw_transport_if<>&>(*this));
    output.bind(static_cast<tlm::tlm_bw_transport_if<>&>(*this));
  }

 private:
  void b_transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override {
    output->b_transport(payload, delay);
  }
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    return output->nb_transport_fw(payload, phase, delay);
  }
  unsigned transport_dbg(tlm::tlm_generic_payload& payload) override { return output->transport_dbg(payload); }
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override {
    return output->get_direct_mem_ptr(payload, dmi);
  }

  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    return input->nb_transport_bw(payload, phase, delay);
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override {
    input->invalidate_direct_mem_ptr(first, last);
  }
};

/// From an SoC's initiator to one of Systole's target sockets.
template <unsigned Width>
using FromWidth = WidthAdapter<Width, 32>;

/// From one of Systole's initiator sockets to an SoC's target.
template <unsigned Width>
using ToWidth = WidthAdapter<32, Width>;

}  // namespace systole
