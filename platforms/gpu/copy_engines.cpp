#include <bit>
#include <systole/gpu/copy_engines.hpp>
#include <systole/hal/dma_registers.hpp>
#include <systole/sm/device_memory.hpp>

namespace systole {

CopyEngines::CopyEngines(InitiatorSocket& bus, DeviceMemory& memory, bool values)
    : bus_(bus), memory_(memory), values_(values) {}

void CopyEngines::Engine::on_finished(std::string_view /*unit*/, const Command& command, Cycles at) {
  if (busy) {
    busy = false;
    copies.front().second(command.started, at);
    copies.pop_front();
  }
}

void CopyEngines::add(const MemoryCopy& copy, Done done) {
  const AddressRange& device = memory_.window();
  const std::size_t within = device.holds(copy.to) ? 2 : 1;
  engines_[device.holds(copy.from) ? within : 0].copies.emplace_back(copy, std::move(done));
}

void CopyEngines::advance() {
  for (std::size_t i = 0; i < kCount; ++i) {
    Engine& engine = engines_[i];
    if (engine.busy || engine.copies.empty()) {
      continue;
    }
    engine.busy = true;
    const MemoryCopy& copy = engine.copies.front().first;
    carry_known_bytes(copy);
    const hal::DmaCommand command{copy.from, copy.to, copy.size.count()};
    Address field = registers_of(i) + hal::queue::kDescriptor;
    for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, sizeof command / 8>>(command)) {
      write(field, word);
      field += sizeof word;
    }
    write(hal::queue::kSubmit.at(registers_of(i)), 1);
  }
}

void CopyEngines::clear() {
  for (Engine& engine : engines_) {
    engine.copies.clear();
    engine.busy = false;
  }
}

void CopyEngines::write(Address address, std::uint64_t value) {
  tlm::tlm_generic_payload payload;
  prepare(payload, Direction::kWrite, address, reinterpret_cast<std::byte*>(&value), Bytes{sizeof value});
  sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
  bus_->b_transport(payload, delay);
  sc_assert(payload.is_response_ok());
}

/// In a timing-only run the engines move no bytes, but a buffer that steers kernels must still get its values.
void CopyEngines::carry_known_bytes(const MemoryCopy& copy) {
  DeviceMemory::Buffer* to = values_ ? nullptr : memory_.find(copy.to, copy.size.count());
  if (to == nullptr || to->unknown != 0) {
    return;
  }
  if (const DeviceMemory::Buffer* from = memory_.find(copy.from, copy.size.count())) {
    to->unknown = from->unknown;
  }
  std::vector<std::byte> bytes(std::min(copy.size, 1_MiB).count());
  tlm::tlm_generic_payload payload;
  for (Bytes done; done < copy.size && to->unknown == 0; done += 1_MiB) {
    for (const Direction direction : {Direction::kRead, Direction::kWrite}) {
      prepare(payload, direction, (direction == Direction::kRead ? copy.from : copy.to) + done.count(), bytes.data(),
              std::min(copy.size - done, 1_MiB));
      bus_->transport_dbg(payload);
    }
  }
}

}  // namespace systole
