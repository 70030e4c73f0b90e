#include <algorithm>
#include <systole/common/sockets.hpp>

namespace systole {

bool TargetHandler::direct_memory(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_dmi& dmi) {
  dmi.init();
  dmi.allow_read_write();
  return false;
}

StridedRange footprint(const tlm::tlm_generic_payload& payload) {
  if (const auto* chunk = payload.get_extension<ChunkExtension>()) {
    return {payload.get_address(), chunk->shape.width, chunk->shape.outer};
  }
  const unsigned length = payload.get_data_length();
  // A streaming width of 0 is not allowed, but many initiators leave it so to mean none.
  const unsigned width = payload.get_streaming_width() == 0 ? length : payload.get_streaming_width();
  return StridedRange::contiguous(payload.get_address(), Bytes{std::min(length, width)});
}

bool byte_enabled(const tlm::tlm_generic_payload& payload, std::size_t index) {
  const unsigned char* enables = payload.get_byte_enable_ptr();
  return enables == nullptr || enables[index % payload.get_byte_enable_length()] == TLM_BYTE_ENABLED;
}

void prepare(tlm::tlm_generic_payload& payload, Direction direction, Address address, std::byte* data, Bytes size) {
  payload.set_command(direction == Direction::kRead ? tlm::TLM_READ_COMMAND : tlm::TLM_WRITE_COMMAND);
  payload.set_address(address);
  payload.set_data_ptr(reinterpret_cast<unsigned char*>(data));
  payload.set_data_length(static_cast<unsigned>(size.count()));
  payload.set_streaming_width(static_cast<unsigned>(size.count()));
  payload.set_byte_enable_ptr(nullptr);
  payload.set_byte_enable_length(0);
  payload.set_dmi_allowed(false);
  payload.set_response_status(tlm::TLM_INCOMPLETE_RESPONSE);
}

InterruptDriver::InterruptDriver(OptionalOut<bool>& port) {
  sc_core::sc_spawn_options options;
  options.spawn_method();
  options.set_sensitivity(&changed_);
  sc_core::sc_spawn(
      [this, &port] {
        if (port.size() > 0) {
          port->write(level_);
        }
      },
      "drive_irq", &options);
}

void on_change(sc_core::sc_port_base& port, const char* process_name, const std::function<void()>& action) {
  sc_core::sc_spawn_options options;
  options.spawn_method();
  options.set_sensitivity(&port);
  sc_core::sc_spawn(action, process_name, &options);
}

}  // namespace systole
