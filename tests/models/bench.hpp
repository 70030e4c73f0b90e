#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <functional>
#include <systole/bus/router.hpp>
#include <systole/common/errors.hpp>
#include <systole/conformance/memories.hpp>
#include <systole/hal/drivers.hpp>
#include <systole/sram/sram.hpp>
#include <systole/sync/semaphore_block.hpp>
#include <vector>

/// What tests of SystemC modules share. Clocks run at 1 GHz unless a test says otherwise, so a cycle is a nanosecond.
namespace systole::bench {

using Data = std::vector<std::uint8_t>;

inline sc_core::sc_time ns(double count) { return {count, sc_core::SC_NS}; }
inline const char* unique(const char* name) { return sc_core::sc_gen_unique_name(name); }

/// Bytes with no short period.
inline Data pattern(std::size_t size, std::uint32_t seed = 1) {
  Data data(size);
  for (std::uint8_t& byte : data) {
    seed = seed * 1664525 + 1013904223;
    byte = static_cast<std::uint8_t>(seed >> 24U);
  }
  return data;
}

/// A payload with its data.
struct Request : tlm::tlm_generic_payload {
  Request(Direction direction, Address address, Data bytes) : data(std::move(bytes)) {
    prepare(*this, direction, address, reinterpret_cast<std::byte*>(data.data()), Bytes{data.size()});
  }

  Request& enable(Data mask) {
    enables = std::move(mask);
    set_byte_enable_ptr(enables.data());
    set_byte_enable_length(static_cast<unsigned>(enables.size()));
    return *this;
  }

  Request& stream(unsigned width) {
    set_streaming_width(width);
    return *this;
  }

  Data data;
  Data enables;
};

inline Request read_of(Address address, std::size_t size) { return {Direction::kRead, address, Data(size, 0xee)}; }
inline Request write_of(Address address, Data data) { return {Direction::kWrite, address, std::move(data)}; }

/// An SoC's own CPU. Its script must run to the end.
class Host : public sc_core::sc_module {
 public:
  struct Bus {
    std::uint64_t read(Address address) const { return host->read(address); }
    void write(Address address, std::uint64_t value) const { host->write(address, value); }
    void sleep(hal::Interrupt which) const {
      auto& line = which == hal::Interrupt::kUnits ? host->unit_irq : host->semaphore_irq;
      // A line follows the write that changes it two delta cycles later.
      sc_core::wait(sc_core::SC_ZERO_TIME);
      sc_core::wait(sc_core::SC_ZERO_TIME);
      if (!line.read()) {
        sc_core::wait(line.posedge_event());
      }
    }

    Host* host;
  };

  tlm_utils::simple_initiator_socket<Host> socket{"socket"};
  sc_core::sc_signal<bool> unit_irq{"unit_irq"};
  sc_core::sc_signal<bool> semaphore_irq{"semaphore_irq"};
  std::vector<std::pair<Address, Address>> invalidated;
  sc_core::sc_time ahead;  ///< The delay that it annotates.
  sc_core::sc_time delay;  ///< The one that came back last.

  explicit Host(const sc_core::sc_module_name& name = unique("host")) : sc_module(name) {
    socket.register_invalidate_direct_mem_ptr(this, &Host::invalidate);
  }
  ~Host() override { EXPECT_FALSE(running_) << name() << " never finished its script"; }

  void run(std::function<void()> script) {
    running_ = true;
    sc_core::sc_spawn([this, script = std::move(script)] {
      script();
      running_ = false;
    });
  }

  template <class Payload>
  tlm::tlm_response_status send(Payload&& request) {
    delay = ahead;
    socket->b_transport(request, delay);
    return request.get_response_status();
  }

  std::uint64_t read(Address address) {
    Request request = read_of(address, 8);
    EXPECT_EQ(send(request), tlm::TLM_OK_RESPONSE);
    std::uint64_t value = 0;
    std::memcpy(&value, request.data.data(), 8);
    return value;
  }

  void write(Address address, std::uint64_t value) {
    Request request = write_of(address, Data(8));
    std::memcpy(request.data.data(), &value, 8);
    EXPECT_EQ(send(request), tlm::TLM_OK_RESPONSE);
  }

  /// By debug transport; shorter than asked where that stops.
  template <class T = std::uint8_t>
  std::vector<T> peek(Address address, std::size_t count) {
    Request request = read_of(address, count * sizeof(T));
    std::vector<T> values(socket->transport_dbg(request) / sizeof(T));
    std::copy_n(request.data.data(), values.size() * sizeof(T), reinterpret_cast<std::uint8_t*>(values.data()));
    return values;
  }

  template <class T = std::uint8_t>
  unsigned poke(Address address, const std::vector<T>& values) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
    Request request = write_of(address, Data(bytes, bytes + values.size() * sizeof(T)));
    return socket->transport_dbg(request);
  }

 private:
  void invalidate(sc_dt::uint64 first, sc_dt::uint64 last) { invalidated.emplace_back(first, last); }

  bool running_ = false;
};

/// Someone else's memory, which expects nothing but plain base-protocol bursts.
struct ForeignMemory : conformance::BlockingMemory {
  explicit ForeignMemory(const sc_core::sc_module_name& name = unique("foreign")) : BlockingMemory(name, 128_KiB) {}
  ~ForeignMemory() override { EXPECT_THAT(findings(), testing::IsEmpty()); }
};

inline constexpr Address kUnit = 0x1000'0000;
inline constexpr Address kSemaphores = 0x1001'0000;
inline constexpr Address kSram = 0x2000'0000;
inline constexpr Bytes kSramSize = 1_MiB;
inline constexpr Address kForeign = kSram + kSramSize.count();

/// One unit on a bus with a host, semaphores, an SRAM (ideal by default) and, right above that, a foreign memory.
template <class UnitType, class Descriptor = hal::DmaCommand>
struct Rig {
  explicit Rig(typename UnitType::Config config = {}, const SramConfig& memory = {})
      : sram(unique("sram"), memory, clock), unit(unique("unit"), wired(std::move(config)), clock) {
    host.socket.bind(router.input(0));
    unit.memory.bind(router.input(1));
    router.output(0).bind(unit.registers);
    router.output(1).bind(semaphores.registers);
    router.output(2).bind(sram.socket);
    router.output(3).bind(foreign.socket);
    unit.irq(host.unit_irq);
    unit.reset(reset);
    semaphores.irq(host.semaphore_irq);
    semaphores.reset(reset);
    if constexpr (requires { unit.semaphores; }) {
      unit.semaphores(semaphores);
    }
  }

  static typename UnitType::Config wired(typename UnitType::Config config) {
    config.port.direct = {{kUnit, Bytes{kForeign - kUnit}}};
    return config;
  }

  void simulate(std::function<void()> script) {
    host.run(std::move(script));
    sc_core::sc_start();
  }

  std::uint64_t now() const { return clock->now().count(); }
  std::uint64_t spent(State state) const { return unit.record(clock->now()).cycles_in(state).count(); }
  std::uint64_t counter(std::string_view name) const { return unit.record(clock->now()).counter(name); }
  std::string fault() const { return unit.fault() ? unit.fault()->text : ""; }

  /// Takes one cycle.
  void pulse_reset() {
    reset.write(true);
    sc_core::wait(ns(1));
    reset.write(false);
    sc_core::wait(sc_core::SC_ZERO_TIME);
    sc_core::wait(sc_core::SC_ZERO_TIME);
  }

  SharedClock clock = std::make_shared<CycleClock>(unique("clock"), 1_GHz);
  Host host;
  ForeignMemory foreign;
  Sram sram;
  SemaphoreBlock semaphores{unique("semaphores"), {}, clock};
  UnitType unit;
  Router router{
      unique("router"),
      {.inputs = {0, 0}, .outputs = {{kUnit, 4_KiB}, {kSemaphores, 64_KiB}, {kSram, kSramSize}, {kForeign, 128_KiB}}},
      clock};
  sc_core::sc_signal<bool> reset{unique("reset")};
  hal::QueueDriver<Host::Bus, Descriptor> queue{{&host}, kUnit};
  hal::SemaphoreDriver<Host::Bus> sync{{&host}, kSemaphores};
};

/// What building a module from its default config, once spoilt, throws.
template <class Module, class Spoil>
std::string refusal(Spoil spoil) {
  typename Module::Config config;
  spoil(config);
  try {
    const Module module(unique("module"), config);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace systole::bench
