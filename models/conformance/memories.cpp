#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/sockets.hpp>
#include <systole/conformance/memories.hpp>

namespace systole::conformance {

using sc_core::sc_time;
using Payload = tlm::tlm_generic_payload;

TestMemory::TestMemory(const sc_core::sc_module_name& name, Bytes size) : sc_module(name), socket("socket") {
  require(size > Bytes{} && size <= 1_GiB, this->name(), "size must be from 1 byte to 1 GiB");
  bytes.resize(size.count());
  socket.register_transport_dbg(this, &TestMemory::debug);
}

void TestMemory::report(Rule rule, const Payload& payload, std::string_view what) {
  add(findings_, rule,
      fmt::format("request for {} bytes at {:#x}: {}", payload.get_data_length(), payload.get_address(), what));
}

void TestMemory::receive(const Payload& payload) {
  bursts.emplace_back(payload.get_address(), payload.get_data_length());
  if (payload.get_response_status() != tlm::TLM_INCOMPLETE_RESPONSE || payload.is_dmi_allowed()) {
    report(Rule::kPayload, payload, "the response status or the DMI hint was not reset");
  }
  if (payload.get_command() != tlm::TLM_IGNORE_COMMAND &&
      (payload.get_data_ptr() == nullptr || payload.get_data_length() == 0)) {
    report(Rule::kPayload, payload, "it has no data");
  }
  if (payload.get_streaming_width() == 0) {
    report(Rule::kStreamingWidth, payload, "the streaming width is 0");
  }
  if (payload.get_byte_enable_ptr() != nullptr && payload.get_byte_enable_length() == 0) {
    report(Rule::kByteEnables, payload, "its byte enables have length 0");
  }
  if (payload.get_extension<ChunkExtension>() != nullptr) {
    report(Rule::kExtensions, payload, "it is a strided chunk; take this memory out of the port's direct addresses");
  }
  if (payload.has_mm() && payload.get_ref_count() == 0) {
    report(Rule::kMemoryManager, payload, "its reference count is 0");
  }
}

void TestMemory::execute(Payload& payload) {
  const Address address = payload.get_address();
  const std::size_t length = payload.get_data_length();
  const std::size_t width = std::min<std::size_t>(length, payload.get_streaming_width());
  const unsigned char* enables = payload.get_byte_enable_ptr();
  unsigned char* data = payload.get_data_ptr();
  if (address >= bytes.size() || width > bytes.size() - address) {
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
  } else if (payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  } else if (width == 0) {
    payload.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
  } else if (enables != nullptr && payload.get_byte_enable_length() == 0) {
    payload.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
  } else if (data == nullptr || failing.holds(address) || (failing.size > Bytes{} && failing.base - address < width)) {
    payload.set_response_status(tlm::TLM_GENERIC_ERROR_RESPONSE);
  } else {
    for (std::size_t i = 0; i < length; ++i) {
      if (enables == nullptr || enables[i % payload.get_byte_enable_length()] == TLM_BYTE_ENABLED) {
        std::uint8_t& own = bytes[address + i % width];
        (payload.is_read() ? data[i] : own) = payload.is_read() ? own : data[i];
      }
    }
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }
  // The hint may be wrong, and this shows whether the initiator resets it.
  payload.set_dmi_allowed(true);
}

unsigned TestMemory::debug(Payload& payload) {
  if (payload.get_address() >= bytes.size() || payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    return 0;
  }
  const auto count = std::min<std::size_t>(payload.get_data_length(), bytes.size() - payload.get_address());
  std::uint8_t* own = &bytes[payload.get_address()];
  std::uint8_t* theirs = payload.get_data_ptr();
  std::copy_n(payload.is_read() ? own : theirs, count, payload.is_read() ? theirs : own);
  return static_cast<unsigned>(count);
}

BlockingMemory::BlockingMemory(const sc_core::sc_module_name& name, Bytes size) : TestMemory(name, size) {
  socket.register_b_transport(this, static_cast<void (TestMemory::*)(Payload&, sc_time&)>(&BlockingMemory::transport));
}

void BlockingMemory::transport(Payload& payload, sc_time& delay) {
  receive(payload);
  const sc_core::sc_process_handle caller = sc_core::sc_get_current_process_handle();
  if (!sc_core::sc_is_running() || caller.proc_kind() == sc_core::SC_METHOD_PROC_) {
    report(Rule::kDelay, payload, "b_transport was called from outside a thread, where no target can wait");
  } else if (waits != sc_core::SC_ZERO_TIME) {
    wait(waits);
  }
  delay += annotates;
  execute(payload);
}

NonBlockingMemory::NonBlockingMemory(const sc_core::sc_module_name& name, Bytes size, const sc_time& latency,
                                     std::uint64_t seed)
    : TestMemory(name, size), latency_(latency), random_(seed) {
  using Forward = tlm::tlm_sync_enum (TestMemory::*)(Payload&, tlm::tlm_phase&, sc_time&);
  socket.register_nb_transport_fw(this, static_cast<Forward>(&NonBlockingMemory::forward));
  SC_METHOD(end_requests);
  sensitive << held_back_.get_event();
  dont_initialize();
  SC_THREAD(respond);
}

sc_time NonBlockingMemory::up_to(const sc_time& most) { return sc_time::from_value(random_() % (most.value() + 1)); }

tlm::tlm_sync_enum NonBlockingMemory::forward(Payload& payload, tlm::tlm_phase& phase, sc_time& delay) {
  if (phase == tlm::BEGIN_REQ) {
    return begin_request(payload, phase, delay);
  }
  if (phase > tlm::END_RESP) {
    return tlm::TLM_ACCEPTED;  // An ignorable phase.
  }
  if (phase == tlm::END_RESP && responding_ == &payload) {
    responding_ = nullptr;
    response_ended_.notify(delay);
  } else {
    report(Rule::kPhases, payload, fmt::format("{} came out of turn", phase.get_name()));
  }
  return tlm::TLM_COMPLETED;
}

tlm::tlm_sync_enum NonBlockingMemory::begin_request(Payload& payload, tlm::tlm_phase& phase, sc_time& delay) {
  receive(payload);
  if (!payload.has_mm()) {
    report(Rule::kMemoryManager, payload, "nb_transport_fw needs a payload with a memory manager");
  }
  if (requesting_ != nullptr) {
    report(Rule::kPhases, payload, "BEGIN_REQ came before the previous request's END_REQ");
  }
  const std::uint64_t way = random_() % 4;
  if (way == 0 || !payload.has_mm()) {
    execute(payload);
    delay += latency_ + up_to(latency_);
    return tlm::TLM_COMPLETED;
  }
  payload.acquire();
  if (way == 1) {
    ready_.notify(payload, delay + latency_ + up_to(latency_));
    phase = tlm::END_REQ;
    return tlm::TLM_UPDATED;
  }
  requesting_ = &payload;
  held_back_.notify(payload, delay + up_to(latency_));
  return tlm::TLM_ACCEPTED;
}

void NonBlockingMemory::end_requests() {
  while (Payload* payload = held_back_.get_next_transaction()) {
    ready_.notify(*payload, latency_);
    // BEGIN_RESP may stand for END_REQ too.
    if (random_() % 4 != 0) {
      requesting_ = nullptr;
      tlm::tlm_phase phase = tlm::END_REQ;
      sc_time delay;
      socket->nb_transport_bw(*payload, phase, delay);
    }
  }
}

void NonBlockingMemory::respond() {
  for (;;) {
    Payload* payload = ready_.get_next_transaction();
    if (payload == nullptr) {
      wait(ready_.get_event());
      continue;
    }
    execute(*payload);
    requesting_ = requesting_ == payload ? nullptr : requesting_;
    tlm::tlm_phase phase = tlm::BEGIN_RESP;
    sc_time delay;
    if (socket->nb_transport_bw(*payload, phase, delay) == tlm::TLM_ACCEPTED) {
      responding_ = payload;
      wait(response_ended_);
    } else {
      wait(delay);
    }
    payload->release();
  }
}

}  // namespace systole::conformance
