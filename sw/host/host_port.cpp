#include <fmt/core.h>

#include <stdexcept>
#include <systole/hal/control_registers.hpp>
#include <systole/hal/drivers.hpp>
#include <systole/host/host_port.hpp>
#include <systole/tpu/tpu_config.hpp>

namespace systole {
namespace {

struct HostBus {
  HostPort* port;

  std::uint64_t read(Address address) const { return port->read(address); }
  void write(Address address, std::uint64_t value) const { port->write(address, value); }
  static void sleep(hal::Interrupt /*interrupt*/) { throw std::logic_error("the host cannot wait for a unit"); }
};

/// Where the chip's own bus shows a buffer.
Address on_chip(const Buffer& buffer) {
  return buffer.place == Buffer::Place::kVmem ? core_address(0, buffer.address) : buffer.address;
}

}  // namespace

HostPort::HostPort(const sc_core::sc_module_name& name, Platform& platform) : sc_module(name), socket_("socket") {
  socket_.bind(platform.registers);
}

void HostPort::upload(const Buffer& buffer, const Tensor& tensor) {
  // A write only reads its payload's data.
  const std::span bytes(const_cast<std::byte*>(tensor.bytes.data()), tensor.bytes.size());
  const Address base = buffer.starts_on_host() ? *buffer.host_address : on_chip(buffer);
  if (buffer.layout) {
    buffer.layout->before([&](std::uint64_t in_tensor, std::uint64_t in_memory, Bytes size) {
      copy(Direction::kWrite, base + in_memory, bytes.subspan(in_tensor, size.count()));
    });
    return;
  }
  copy(Direction::kWrite, base, bytes);
}

void HostPort::upload(Address address, std::span<const std::byte> bytes) {
  copy(Direction::kWrite, address, {const_cast<std::byte*>(bytes.data()), bytes.size()});
}

Tensor HostPort::download(const Buffer& buffer) {
  Tensor tensor = Tensor::zeros(buffer.type, buffer.shape);
  const Address base = buffer.ends_on_host() ? *buffer.host_address : on_chip(buffer);
  if (buffer.layout) {
    buffer.layout->after([&](std::uint64_t in_tensor, std::uint64_t in_memory, Bytes size) {
      copy(Direction::kRead, base + in_memory, std::span(tensor.bytes).subspan(in_tensor, size.count()));
    });
  } else {
    copy(Direction::kRead, base, tensor.bytes);
  }
  return tensor;
}

void HostPort::send(const Job& job) {
  for (const Buffer& buffer : job.buffers) {
    if (buffer.host_address && !buffer.starts_as_zeros()) {
      queue_copy(*buffer.host_address, on_chip(buffer), buffer.size());
    }
  }
}

void HostPort::fetch(const Job& job) {
  for (const Buffer& buffer : job.buffers) {
    if (buffer.ends_on_host()) {
      queue_copy(on_chip(buffer), *buffer.host_address, buffer.size());
    }
  }
}

void HostPort::queue_copy(Address from, Address to, Bytes size) {
  hal::DmaDriver<HostBus>({this}, hal::map::kHostDma).submit({from, to, size.count()}, {}, {});
}

void HostPort::launch(const Job& job) {
  if (const auto* commands = std::get_if<CommandLaunch>(&job.launch)) {
    for (std::size_t i = 0; i < commands->size(); ++i) {
      hal::MxuDriver<HostBus>({this}, hal::map::mxu(i)).submit((*commands)[i], {}, {});
    }
    return;
  }
  const auto& arguments = std::get<FirmwareLaunch>(job.launch).arguments;
  for (unsigned core = 0; core < arguments.size(); ++core) {
    const Address control = core_address(core, hal::map::kControl);
    for (std::size_t i = 0; i < arguments[core].size(); ++i) {
      write(hal::control::kArguments.at(control, i), arguments[core][i]);
    }
    write(hal::control::kStart.at(control), 1);
  }
}

std::uint64_t HostPort::read(Address address) {
  std::uint64_t value = 0;
  access(Direction::kRead, address, value);
  return value;
}

void HostPort::write(Address address, std::uint64_t value) { access(Direction::kWrite, address, value); }

void HostPort::access(Direction direction, Address address, std::uint64_t& value) {
  tlm::tlm_generic_payload payload;
  prepare(payload, direction, address, reinterpret_cast<std::byte*>(&value), Bytes{sizeof value});
  sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
  socket_->b_transport(payload, delay);
  if (!payload.is_response_ok()) {
    throw std::logic_error(fmt::format("the host's access to {:#x} got {}", address, payload.get_response_string()));
  }
}

void HostPort::copy(Direction direction, Address address, std::span<std::byte> bytes) {
  tlm::tlm_generic_payload payload;
  while (!bytes.empty()) {
    prepare(payload, direction, address, bytes.data(), std::min(Bytes{bytes.size()}, 1_GiB));
    const unsigned moved = socket_->transport_dbg(payload);
    if (moved == 0) {
      throw std::logic_error(fmt::format("the host found no memory at {:#x}", address));
    }
    address += moved;
    bytes = bytes.subspan(moved);
  }
}

}  // namespace systole
