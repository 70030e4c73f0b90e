#include <fmt/core.h>

#include <stdexcept>
#include <systole/hal/control_registers.hpp>
#include <systole/hal/drivers.hpp>
#include <systole/host/host_port.hpp>
#include <systole/host/spread.hpp>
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

HostPort::HostPort(const sc_core::sc_module_name& name, Platform& platform, Slice slice)
    : sc_module(name), socket_("socket"), slice_(std::move(slice)) {
  socket_.bind(platform.registers);
}

void HostPort::upload(const Buffer& buffer, const Tensor& tensor) {
  for (unsigned rank = 0; rank < slice_.chips(); ++rank) {
    if (buffer.spread) {
      upload_part(buffer, part_of(buffer, tensor, rank), rank);
    } else {
      upload_part(buffer, tensor, rank);
    }
  }
}

void HostPort::clear(const Buffer& buffer) {
  Buffer each = buffer;
  each.spread.reset();
  each.host_address.reset();
  upload(each, Tensor::zeros(buffer.type, buffer.shape));
}

void HostPort::upload_part(const Buffer& buffer, const Tensor& tensor, unsigned rank) {
  // A write only reads its payload's data.
  const std::span bytes(const_cast<std::byte*>(tensor.bytes.data()), tensor.bytes.size());
  const Address base = on_rank(rank, buffer.starts_on_host() ? *buffer.host_address : on_chip(buffer));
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
  if (!buffer.spread) {
    return download_part(buffer, 0);
  }
  Tensor whole = Tensor::zeros(buffer.type, buffer.whole_shape());
  for (unsigned rank = slice_.chips(); rank-- > 0;) {
    put_part(buffer, download_part(buffer, rank), rank, whole);
  }
  return whole;
}

Tensor HostPort::download_part(const Buffer& buffer, unsigned rank) {
  Tensor tensor = Tensor::zeros(buffer.type, buffer.shape);
  const Address base = on_rank(rank, buffer.ends_on_host() ? *buffer.host_address : on_chip(buffer));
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
  for (unsigned rank = 0; rank < slice_.chips(); ++rank) {
    hal::DmaDriver<HostBus>({this}, on_rank(rank, hal::map::kHostDma)).submit({from, to, size.count()}, {}, {});
  }
}

void HostPort::launch(const CommandLaunch& commands) {
  for (std::size_t i = 0; i < commands.size(); ++i) {
    hal::MxuDriver<HostBus>({this}, hal::map::mxu(i)).submit(commands[i], {}, {});
  }
}

void HostPort::launch(const Job& job) {
  if (const auto* commands = std::get_if<CommandLaunch>(&job.launch)) {
    launch(*commands);
    return;
  }
  const auto& firmware = std::get<FirmwareLaunch>(job.launch);
  const std::size_t cores = firmware.arguments.size() / (firmware.by_rank ? slice_.chips() : 1);
  for (unsigned rank = 0; rank < slice_.chips(); ++rank) {
    for (unsigned core = 0; core < cores; ++core) {
      const Address control = on_rank(rank, core_address(core, hal::map::kControl));
      const std::vector<std::uint64_t>& words = firmware.arguments[(firmware.by_rank ? rank * cores : 0) + core];
      for (std::size_t i = 0; i < words.size(); ++i) {
        write(hal::control::kArguments.at(control, i), words[i]);
      }
      write(hal::control::kStart.at(control), 1);
    }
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
