#pragma once

#include <systole/conformance/target_config.hpp>

#include "models/bench.hpp"

namespace systole::bench {

enum class Flaw : std::uint8_t {
  kNone,
  kLosesTopBit,
  kWritesRom,
  kIgnoresEnables,
  kReadsDisabledBytes,
  kRefusesEnablesAfterWriting,
  kIgnoresStreaming,
  kRangeChecksWholeStream,
  kWrongErrorForAddress,
  kDecodes32Bits,
  kRangeCheckOverflows,
  kWritesThePartThatFits,
  kTakesIgnoreForWrite,
  kRefusesExtensions,
  kDropsExtensions,
  kChangesLength,
  kOverwritesDelay,
  kDebugWaits,
  kDebugThrows,
  kDebugReadClears,
  kDebugOnlyWhileRunning,
  kDebugCountsPastTheEnd,
  kForgetsEarlyDebugWrites,
  kDmiEndExclusive,
  kDmiPointsElsewhere,
  kDmiWritesRom,
  kNeverInvalidates,
  kKeepsOneRequest,
  kLeaksReference,
  kReleasesTooOften,
  kLeavesExtension,
  kOverlapsResponses,
  kEndsRequestTwice,
  kAcceptsYetChangesPhase,
  kNeverResponds,
};

/// 64 bytes of ROM and then 192 of RAM, right in everything but its flaw.
class FlawedTarget : public sc_core::sc_module {
 public:
  tlm_utils::simple_target_socket<FlawedTarget> socket{"socket"};

  FlawedTarget(const sc_core::sc_module_name& name, Flaw flaw) : sc_module(name), flaw_(flaw) {
    socket.register_b_transport(this, &FlawedTarget::transport);
    socket.register_transport_dbg(this, &FlawedTarget::debug);
    socket.register_get_direct_mem_ptr(this, &FlawedTarget::direct);
    if (flaw >= Flaw::kOverlapsResponses) {
      socket.register_nb_transport_fw(this, &FlawedTarget::forward);
    }
    if (has(Flaw::kForgetsEarlyDebugWrites)) {
      sc_core::sc_spawn([this] { bytes_ = pattern(kSize); });
    }
  }

  conformance::TargetConfig config() {
    return {
        .storage = {{kRom, Bytes{kSize - kRom}}},
        .read_only = {{0, Bytes{kRom}}},
        .unmapped = {conformance::all_from(kSize)},
        .revoke_dmi = [this] { socket->invalidate_direct_mem_ptr(0, has(Flaw::kNeverInvalidates) ? 0 : kSize - 1); }};
  }

 private:
  using Payload = tlm::tlm_generic_payload;
  static constexpr Address kRom = 64;
  static constexpr Address kSize = 256;

  bool has(Flaw flaw) const { return flaw == flaw_; }

  void transport(Payload& given, sc_core::sc_time& delay) {
    latest_ = &given;
    wait(ns(2));
    Payload& payload = has(Flaw::kKeepsOneRequest) ? *latest_ : given;
    delay = (has(Flaw::kOverwritesDelay) ? ns(0) : delay) + ns(3);
    payload.set_response_status(serve(payload));
    mishandle(payload);
  }

  void mishandle(Payload& payload) {
    if (has(Flaw::kChangesLength)) {
      payload.set_data_length(0);
    } else if (has(Flaw::kLeaksReference) && payload.has_mm() && !payload.is_response_ok()) {
      payload.acquire();
    } else if (has(Flaw::kReleasesTooOften) && payload.has_mm()) {
      payload.release();
    } else if (has(Flaw::kLeavesExtension)) {
      payload.set_extension(new ChunkExtension);
    } else if (has(Flaw::kDropsExtensions) && extended(payload)) {
      payload.free_all_extensions();
    }
  }

  static bool extended(const Payload& payload) {
    bool any = false;
    for (unsigned i = 0; i < tlm::max_num_extensions(); ++i) {
      any = any || payload.get_extension(i) != nullptr;
    }
    return any;
  }

  tlm::tlm_response_status serve(Payload& payload) {
    const Address address = payload.get_address() & (has(Flaw::kDecodes32Bits) ? 0xffff'ffff : ~Address{0});
    const unsigned length = payload.get_data_length();
    const unsigned width = std::min(length, payload.get_streaming_width());
    const unsigned checked = has(Flaw::kRangeChecksWholeStream) ? length : width;
    if (address + checked > kSize || (address >= kSize && !has(Flaw::kRangeCheckOverflows))) {
      if (has(Flaw::kWritesThePartThatFits) && address < kSize) {
        move(payload, address, width);
      }
      return has(Flaw::kWrongErrorForAddress) ? tlm::TLM_GENERIC_ERROR_RESPONSE : tlm::TLM_ADDRESS_ERROR_RESPONSE;
    }
    if (payload.is_write() && address < kRom && !has(Flaw::kWritesRom)) {
      return tlm::TLM_COMMAND_ERROR_RESPONSE;
    }
    if (has(Flaw::kRefusesExtensions) && extended(payload)) {
      return tlm::TLM_GENERIC_ERROR_RESPONSE;
    }
    move(payload, address, has(Flaw::kIgnoresStreaming) ? length : width);
    const bool refuses = has(Flaw::kRefusesEnablesAfterWriting) && payload.get_byte_enable_ptr() != nullptr;
    return refuses ? tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE : tlm::TLM_OK_RESPONSE;
  }

  void move(const Payload& payload, Address address, unsigned width) {
    const bool all = has(Flaw::kIgnoresEnables) || (has(Flaw::kReadsDisabledBytes) && payload.is_read());
    for (unsigned i = 0; i < payload.get_data_length(); ++i) {
      const Address at = address + i % width;
      if (at >= kSize || !(all || byte_enabled(payload, i))) {
        continue;
      }
      if (payload.is_read()) {
        payload.get_data_ptr()[i] = bytes_[at];
      } else if (payload.is_write() || has(Flaw::kTakesIgnoreForWrite)) {
        bytes_[at] = payload.get_data_ptr()[i] & (has(Flaw::kLosesTopBit) && !debugging_ ? 0x7f : 0xff);
      }
    }
  }

  unsigned debug(Payload& payload) {
    const Address address = payload.get_address();
    if (has(Flaw::kDebugThrows)) {
      SC_REPORT_ERROR(name(), "no debug here");
    }
    if (has(Flaw::kDebugWaits) && sc_core::sc_is_running()) {
      wait(ns(1));
    }
    if (address >= kSize || payload.get_command() == tlm::TLM_IGNORE_COMMAND ||
        (has(Flaw::kDebugOnlyWhileRunning) && !sc_core::sc_is_running())) {
      return 0;
    }
    debugging_ = true;
    move(payload, address, payload.get_data_length());
    debugging_ = false;
    if (has(Flaw::kDebugReadClears) && payload.is_read()) {
      bytes_[address] = 0;
    }
    const auto room = static_cast<unsigned>(kSize - address);
    return has(Flaw::kDebugCountsPastTheEnd) ? payload.get_data_length() : std::min(payload.get_data_length(), room);
  }

  bool direct(Payload& payload, tlm::tlm_dmi& dmi) {
    const bool rom = payload.get_address() < kRom;
    if (payload.get_address() >= kSize || (rom && payload.is_write())) {
      return false;
    }
    dmi.set_start_address(rom ? 0 : kRom);
    dmi.set_end_address(rom ? kRom - 1 : kSize - (has(Flaw::kDmiEndExclusive) ? 0 : 1));
    dmi.set_dmi_ptr(&bytes_[has(Flaw::kDmiPointsElsewhere) ? 0 : dmi.get_start_address()]);
    dmi.set_granted_access(rom && !has(Flaw::kDmiWritesRom) ? tlm::tlm_dmi::DMI_ACCESS_READ
                                                            : tlm::tlm_dmi::DMI_ACCESS_READ_WRITE);
    return true;
  }

  tlm::tlm_sync_enum forward(Payload& payload, tlm::tlm_phase& phase, sc_core::sc_time& delay) {
    if (phase == tlm::END_RESP) {
      responding_ = false;
      return tlm::TLM_COMPLETED;
    }
    payload.set_response_status(serve(payload));
    sc_core::sc_spawn([this, &payload, delay] { respond(payload, delay); });
    phase = tlm::END_REQ;
    return has(Flaw::kAcceptsYetChangesPhase) ? tlm::TLM_ACCEPTED : tlm::TLM_UPDATED;
  }

  void respond(Payload& payload, const sc_core::sc_time& after) {
    const auto send = [&](tlm::tlm_phase phase) {
      sc_core::sc_time delay;
      return socket->nb_transport_bw(payload, phase, delay);
    };
    do {
      wait(after + ns(20));
    } while (responding_ && !has(Flaw::kOverlapsResponses));
    if (has(Flaw::kEndsRequestTwice)) {
      send(tlm::END_REQ);
    }
    responding_ = !has(Flaw::kNeverResponds) && send(tlm::BEGIN_RESP) == tlm::TLM_ACCEPTED;
  }

  Flaw flaw_;
  Data bytes_ = pattern(kSize);
  Payload* latest_ = nullptr;
  bool debugging_ = false;
  bool responding_ = false;
};

}  // namespace systole::bench
