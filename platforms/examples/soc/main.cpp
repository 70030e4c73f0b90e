// A RISC-V host drives two TensorCores that share one DRAM: each alone, then both at once. It writes soc.vcd.
// Usage: soc [TIME_RESOLUTION_IN_FS]
#include <iostream>
#include <random>
#include <systole/dram/dram.hpp>
#include <systole/host/matmul/matmul_planner.hpp>
#include <systole/host/shipped.hpp>
#include <systole/tpu/tensor_core.hpp>
#include <systole/vcd/trace_bridge.hpp>

#include "bus.hpp"
#include "firmware/request.hpp"

using namespace sc_core;
using namespace systole;

struct Soc : sc_module {
  SharedClock clock;
  ScalarCore cpu;
  TensorCore core0;
  TensorCore core1;
  Dram dram;
  Bus bus{"bus"};
  sc_signal<bool> irq{"irq"};

  Soc(const sc_module_name& name, const TpuConfig& tpu)
      : sc_module(name),
        clock(std::make_shared<CycleClock>("clock", tpu.core.clock)),
        cpu("cpu", {.clock = tpu.core.clock}, clock),
        core0("core0", tpu.core, clock),
        core1("core1", tpu.core, clock),
        dram("dram", {tpu.core.clock, tpu.hbm}, clock) {
    bus.add_initiator(cpu.memory);
    bus.add_initiator(core0.memory, kDram);
    bus.add_initiator(core1.memory, kDram);
    bus.add_target(cpu.registers, hal::map::kControl, hal::map::kUnitSpan);
    bus.add_target(core0.registers, kCores[0], kCoreSpan);
    bus.add_target(core1.registers, kCores[1], kCoreSpan);
    bus.add_target(dram.socket, kDram, dram.size().count());
    core0.irq(irq);
    cpu.unit_irqs(irq);
    cpu.load_firmware(Program::load(DRIVER));
    core0.scalar().load_firmware(shipped_kernel("matmul"));
  }

  /// Debug transport takes no time.
  void copy(Direction direction, Address address, void* data, std::size_t size) {
    tlm::tlm_generic_payload payload;
    prepare(payload, direction, address - kDram, static_cast<std::byte*>(data), Bytes{size});
    dram.socket.get_base_interface().transport_dbg(payload);
  }

  /// Runs the driver to its end.
  void run(Request request) {
    std::uint64_t one = 1;
    write_cpu(hal::control::kArguments, &request, sizeof request);
    write_cpu(hal::control::kStart, &one, sizeof one);
    sc_start();
  }

  void write_cpu(const hal::Register& which, void* data, std::size_t size) {
    tlm::tlm_generic_payload payload;
    prepare(payload, Direction::kWrite, which.offset, static_cast<std::byte*>(data), Bytes{size});
    sc_time delay;
    cpu.registers.get_base_interface().b_transport(payload, delay);
  }
};

/// One core's matrices, as they lie in the DRAM.
struct Matrices {
  static constexpr std::uint64_t kSide = 128;
  std::int8_t a[kSide][kSide];
  std::int8_t b[kSide][kSide];
  std::int32_t c[kSide][kSide];

  static Address address(unsigned core) { return kDram + core * sizeof(Matrices); }

  static hal::MxuCommand product(unsigned core) {
    return {.m = kSide,
            .n = kSide,
            .k = kSide,
            .a = {address(core) + offsetof(Matrices, a), sizeof a[0]},
            .b = {address(core) + offsetof(Matrices, b), sizeof b[0]},
            .c = {address(core) + offsetof(Matrices, c), sizeof c[0]},
            .type = DataType::kI8,
            .out_type = DataType::kI32};
  }

  bool right() const {
    for (std::size_t i = 0; i < kSide * kSide; ++i) {
      int sum = 0;
      for (std::size_t k = 0; k < kSide; ++k) {
        sum += a[i / kSide][k] * b[k][i % kSide];
      }
      if (sum != c[i / kSide][i % kSide]) {
        return false;
      }
    }
    return true;
  }
};

int sc_main(int argc, char** argv) {
  sc_set_time_resolution(argc > 1 ? std::stod(argv[1]) : 1000, SC_FS);
  const auto tpu = std::get<TpuConfig>(shipped_platform("tpu-v5e", {"hbm.channels=1", "hbm.bandwidth=16GB/s"}));
  Soc soc("soc", tpu);

  sc_trace_file* vcd = sc_create_vcd_trace_file("soc");
  sc_trace(vcd, soc.irq, "soc.irq");
  sc_trace(vcd, soc.bus.last_address, "soc.bus.address");
  sc_trace(vcd, soc.bus.last_initiator, "soc.bus.initiator");
  const TraceBridge bridge("bridge", vcd, select_probes(probes_under(soc), {}));
  sc_start(SC_ZERO_TIME);

  const auto finished = [](const TensorCore& core) {
    Cycles last;
    for (const sc_object* child : core.get_child_objects()) {
      if (const auto* unit = dynamic_cast<const Unit*>(child)) {
        last = std::max(last, unit->last_active());
      }
    }
    return last;
  };

  std::mt19937 random(1);
  Cycles alone[2];
  bool good = true;
  for (const auto& [use0, use1] : {std::pair{1U, 0U}, {0U, 1U}, {1U, 1U}}) {
    const Request request{plan_matmul(tpu, Matrices::product(0))[0], Matrices::product(1), {use0, use1}};
    std::vector<std::uint8_t> noise(2 * sizeof(Matrices));
    std::ranges::generate(noise, std::ref(random));
    soc.copy(Direction::kWrite, kDram, noise.data(), noise.size());

    const Cycles start = soc.clock->now();
    soc.run(request);
    for (const unsigned core : {0U, 1U}) {
      if (request.use[core] == 0) {
        continue;
      }
      Matrices matrices{};
      soc.copy(Direction::kRead, Matrices::address(core), &matrices, sizeof matrices);
      const Cycles took = finished(core == 0 ? soc.core0 : soc.core1) - start;
      const bool right = matrices.right();
      std::cout << "core" << core << (use0 == use1 ? " beside the other: " : " alone: ") << took.count()
                << " cycles, and the result is " << (right ? "right\n" : "wrong\n");
      good = good && right && took > alone[core];
      alone[core] = took;
    }
  }
  sc_close_vcd_trace_file(vcd);
  return good && !soc.cpu.fault() && !soc.cpu.unfinished() ? 0 : 1;
}
