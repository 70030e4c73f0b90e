#pragma once

#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>

#include <systemc>
#include <systole/common/strided_range.hpp>
#include <tlm>

namespace systole {

/// What stands behind a target socket.
class TargetHandler {
 public:
  virtual ~TargetHandler() = default;
  virtual void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) = 0;
  virtual unsigned debug(tlm::tlm_generic_payload& payload) = 0;

  /// Refuses DMI, for every address.
  virtual bool direct_memory(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi);
};

template <class Socket>
class HandledSocket : public Socket {
 public:
  HandledSocket(const char* name, TargetHandler& handler) : Socket(name) {
    this->register_b_transport(&handler, &TargetHandler::transport);
    this->register_transport_dbg(&handler, &TargetHandler::debug);
    this->register_get_direct_mem_ptr(&handler, &TargetHandler::direct_memory);
  }
};

/// A 32-bit base-protocol target socket, for blocking and non-blocking initiators.
using TargetSocket = HandledSocket<tlm_utils::simple_target_socket<TargetHandler>>;

/// One that may stay unbound.
using OptionalTargetSocket = HandledSocket<tlm_utils::simple_target_socket_optional<TargetHandler>>;

/// What hears from the far side of an initiator socket.
class InitiatorHandler {
 public:
  virtual ~InitiatorHandler() = default;
  virtual void invalidate(sc_dt::uint64 first, sc_dt::uint64 last) = 0;
};

/// A 32-bit base-protocol initiator socket.
using InitiatorSocket = tlm_utils::simple_initiator_socket<InitiatorHandler>;

/// The outer initiator socket of a block that may not need one.
class OptionalOuterSocket
    : public tlm::tlm_initiator_socket<32, tlm::tlm_base_protocol_types, 1, sc_core::SC_ZERO_OR_MORE_BOUND> {
 public:
  explicit OptionalOuterSocket(const char* name) : tlm_initiator_socket(name) {}

  /// In place of binding an inner socket to it.
  void leave_unused() { bind(nobody_); }

 private:
  struct Nobody : tlm::tlm_bw_transport_if<> {
    tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_phase& /*phase*/,
                                       sc_core::sc_time& /*delay*/) override {
      return tlm::TLM_COMPLETED;
    }
    void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}
  } nobody_;
};

/// Level, active-high ports that may stay unbound.
template <class T>
using OptionalIn = sc_core::sc_port<sc_core::sc_signal_in_if<T>, 1, sc_core::SC_ZERO_OR_MORE_BOUND>;
template <class T>
using OptionalOut = sc_core::sc_port<sc_core::sc_signal_inout_if<T>, 1, sc_core::SC_ZERO_OR_MORE_BOUND>;

struct RealBytes;

/// Makes one payload stand for a whole strided chunk. It is only ever sent along paths wired wholly from our modules.
/// The payload's data is the chunk packed densely, or null for "no data".
struct ChunkExtension : tlm::tlm_extension<ChunkExtension> {
  StridedRange shape;  ///< Its base is ignored: routers translate the payload's address.
  std::uint64_t command = 0;

  // For memories that keep track of unknown bytes.
  RealBytes* real = nullptr;  ///< With no data: what a read fills in, or a write brings.
  std::uint64_t offset = 0;   ///< Of this chunk in the transfer that `real` belongs to.
  bool unknown = false;       ///< Set, with an error, by a target that is asked for data it does not have.

  tlm::tlm_extension_base* clone() const override { return new ChunkExtension(*this); }
  void copy_from(const tlm::tlm_extension_base& other) override { *this = static_cast<const ChunkExtension&>(other); }
};

/// The addresses that a payload touches, given its strides or its streaming width. Not valid if they overflow.
StridedRange footprint(const tlm::tlm_generic_payload& payload);

/// Whether byte `index` of a payload's data is enabled.
bool byte_enabled(const tlm::tlm_generic_payload& payload, std::size_t index);

/// Sets every attribute of a payload for a plain access, as the base protocol asks before each send.
void prepare(tlm::tlm_generic_payload& payload, Direction direction, Address address, std::byte* data, Bytes size);

/// Drives an interrupt port from one process, whichever process changes its level.
class InterruptDriver {
 public:
  explicit InterruptDriver(OptionalOut<bool>& port);

  void set(bool level) {
    if (level != level_) {
      level_ = level;
      changed_.notify(sc_core::SC_ZERO_TIME);
    }
  }

 private:
  bool level_ = false;
  sc_core::sc_event changed_;
};

/// Calls `action` at the start of simulation and whenever one of the port's signals changes.
void on_change(sc_core::sc_port_base& port, const char* process_name, const std::function<void()>& action);

}  // namespace systole
