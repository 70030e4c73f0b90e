#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/memory.hpp>

namespace systole {

Memory::Memory(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency, SharedClock clock,
               Bytes size)
    : Unit(name, kind, frequency, std::move(clock)),
      socket("socket", *this),
      size_(size),
      busy_probe_(declare_probe({"busy", ProbeKind::kSpans, 1})) {
  require(size > Bytes{}, this->name(), "size must be above 0");
  declare_counter("read_bytes", [this] { return read_.count(); });
  declare_counter("write_bytes", [this] { return written_.count(); });
}

tlm::tlm_response_status Memory::check(const tlm::tlm_generic_payload& payload, const StridedRange& range) const {
  if (payload.get_data_length() == 0) {
    return tlm::TLM_BURST_ERROR_RESPONSE;
  }
  if (!range.valid() || range.end() > size_.count()) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  if (payload.get_byte_enable_ptr() != nullptr && payload.get_byte_enable_length() == 0) {
    return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  }
  if (payload.get_data_ptr() == nullptr && payload.get_command() != tlm::TLM_IGNORE_COMMAND &&
      payload.get_extension<ChunkExtension>() == nullptr) {
    return tlm::TLM_GENERIC_ERROR_RESPONSE;
  }
  return tlm::TLM_OK_RESPONSE;
}

void Memory::move_data(const tlm::tlm_generic_payload& payload, const StridedRange& range) {
  auto* data = reinterpret_cast<std::byte*>(payload.get_data_ptr());
  const auto move = [&](const StridedRange& part, std::byte* bytes) {
    if (payload.is_read()) {
      storage_->gather(part, bytes);
    } else {
      storage_->scatter(part, bytes);
    }
  };
  if (payload.get_byte_enable_ptr() == nullptr && range.size().count() == payload.get_data_length()) {
    move(range, data);
    return;
  }
  for (std::size_t i = 0; i < payload.get_data_length(); ++i) {
    if (byte_enabled(payload, i)) {
      move(StridedRange::contiguous(range.base + i % range.width.count(), 1_B), data + i);
    }
  }
}

bool Memory::follow_known(tlm::tlm_generic_payload& payload, const StridedRange& range) {
  auto* chunk = payload.get_extension<ChunkExtension>();
  if (payload.get_data_ptr() == nullptr) {
    if (payload.is_write()) {
      known_->deposit(range, chunk->offset, chunk->real,
                      [this](Address at, auto bytes) { storage_->write(at, bytes); });
    } else if (chunk->real != nullptr) {
      known_->collect(range, chunk->offset, *chunk->real,
                      [this](Address at, auto bytes) { storage_->read(at, bytes); });
    }
  } else if (payload.is_write()) {
    if (payload.get_byte_enable_ptr() == nullptr) {
      known_->learn(range);
    }
  } else if (!known_->knows(range)) {
    if (chunk != nullptr) {
      chunk->unknown = true;
    }
    payload.set_response_status(tlm::TLM_GENERIC_ERROR_RESPONSE);
  }
  return payload.is_response_ok();
}

void Memory::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  StridedRange range = footprint(payload);
  payload.set_response_status(check(payload, range));
  if (!payload.is_response_ok() || payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    return;
  }
  if (tracks_known_ && !follow_known(payload, range)) {
    return;
  }
  payload.set_dmi_allowed(dmi_allowed_);
  if (payload.get_data_ptr() != nullptr) {
    move_data(payload, range);
  }
  const Bytes length{payload.get_data_length()};
  if (range.size() < length) {
    range.outer[0] = {ceil_div(length.count(), range.width.count()), 0};  // Streaming: the same bytes, again.
  }
  (payload.is_read() ? read_ : written_) += length;
  const Cycles at = clock().now(delay);
  const Cycles done = serve(at, payload.is_read() ? Direction::kRead : Direction::kWrite, range);
  if (done > at) {
    mark_busy(at, done);
    delay = clock().until(done);
  }
}

Cycles Memory::time_request(Cycles at, Direction direction, const StridedRange& range) {
  (direction == Direction::kRead ? read_ : written_) += range.size();
  const Cycles done = serve(at, direction, range);
  if (done > at) {
    mark_busy(at, done);
  }
  return done;
}

void Memory::mark_busy(Cycles from, Cycles to) {
  busy_.forget_before(clock().now().count());
  busy_.cover(from.count(), to.count());
  busy_probe_.span(from, to);
}

unsigned Memory::debug(tlm::tlm_generic_payload& payload) {
  const Address address = payload.get_address();
  if (address >= size_.count() || payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    return 0;
  }
  const std::span bytes(reinterpret_cast<std::byte*>(payload.get_data_ptr()),
                        std::min<std::uint64_t>(payload.get_data_length(), size_.count() - address));
  if (tracks_known_ && !bytes.empty()) {
    const StridedRange range = StridedRange::contiguous(address, Bytes{bytes.size()});
    if (payload.is_write()) {
      known_->learn(range);
    } else if (!known_->knows(range)) {
      return 0;
    }
  }
  if (payload.is_read()) {
    storage_->read(address, bytes);
  } else {
    storage_->write(address, bytes);
  }
  return static_cast<unsigned>(bytes.size());
}

bool Memory::direct_memory(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) {
  const Address address = payload.get_address();
  TargetHandler::direct_memory(payload, dmi);
  if (!dmi_allowed_) {
    return false;
  }
  if (address >= size_.count()) {
    dmi.set_start_address(size_.count());
    return false;
  }
  const std::span<std::byte> page = storage_->page(address);
  const Address first = address / page.size() * page.size();
  const sc_core::sc_time latency = clock().duration(unloaded_latency());
  dmi.set_dmi_ptr(reinterpret_cast<unsigned char*>(page.data()));
  dmi.set_start_address(first);
  dmi.set_end_address(std::min(first + page.size(), size_.count()) - 1);
  dmi.set_read_latency(latency);
  dmi.set_write_latency(latency);
  dmi_granted_ = true;
  return true;
}

void Memory::allow_dmi(bool allowed) {
  dmi_allowed_ = allowed;
  if (!allowed && dmi_granted_) {
    dmi_granted_ = false;
    socket->invalidate_direct_mem_ptr(0, size_.count() - 1);
  }
}

std::vector<std::pair<State, Cycles>> Memory::cycles_before(Cycles end) const {
  const Cycles busy{busy_.taken_before(end.count())};
  return {{State::kBusy, busy}, {State::kIdle, end - busy}};
}

}  // namespace systole
