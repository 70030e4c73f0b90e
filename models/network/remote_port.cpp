#include <systole/network/remote_port.hpp>

namespace systole {

RemotePort::RemotePort(const sc_core::sc_module_name& name, SharedClock clock)
    : sc_module(name),
      memory("memory"),
      semaphores("semaphores"),
      clock_(std::move(clock)),
      chunk_(new ChunkExtension) {
  payload_.set_extension(chunk_);
}

std::optional<Cycles> RemotePort::write(const StridedRange& range, std::span<std::byte> data, RealBytes& real) {
  chunk_->shape = range.simplified();
  chunk_->real = &real;
  prepare(payload_, Direction::kWrite, range.base, data.empty() ? nullptr : data.data(), range.size());
  sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
  memory->b_transport(payload_, delay);
  return payload_.is_response_ok() ? std::optional(clock_->now(delay)) : std::nullopt;
}

}  // namespace systole
