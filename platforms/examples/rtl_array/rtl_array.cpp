// Two MXUs run the same commands, one on Systole's PEs and one on Verilated RTL, and every register of every PE is
// compared in every cycle. Usage: rtl_array [TIME_RESOLUTION_IN_FS]
#include "rtl_array.hpp"

#include <iostream>
#include <random>
#include <systole/hal/drivers.hpp>
#include <systole/mxu/mxu.hpp>
#include <systole/sram/sram.hpp>

using namespace systole;

// Ragged in both held sizes.
constexpr std::uint64_t kM = 200;
constexpr std::uint64_t kN = 2 * RtlArray::kCols + 1;
constexpr std::uint64_t kK = 3 * RtlArray::kRows + 2;
constexpr hal::Matrix kA{0, 2 * kK};
constexpr hal::Matrix kB{kA.from(kM, 0).address, 2 * kN};
constexpr hal::Matrix kC{kB.from(kK, 0).address, 4 * kN};

struct Bench : sc_core::sc_module {
  const PeView* pes = nullptr;
  Mxu mxu;
  Sram memory{"memory", {}};
  InitiatorSocket host{"host"};

  Bench(const sc_core::sc_module_name& name, bool rtl) : sc_module(name), mxu("mxu", config(rtl)) {
    host.bind(mxu.registers);
    mxu.memory.bind(memory.socket);
  }

  MxuConfig config(bool rtl) {
    return {.array = RtlArray::kConfig, .array_factory = [this, rtl](const ArrayConfig& shape) {
              std::unique_ptr<Array> array = rtl ? std::make_unique<RtlArray>() : make_array(shape);
              pes = array->pe_view();
              return array;
            }};
  }

  void copy(Direction direction, Address address, std::span<std::byte> bytes) {
    tlm::tlm_generic_payload payload;
    prepare(payload, direction, address, bytes.data(), Bytes{bytes.size()});
    memory.socket.get_base_interface().transport_dbg(payload);
  }

  // The bus for the HAL's driver. The queue has room for every command, so it never sleeps.
  std::uint64_t read(Address address) { return access(Direction::kRead, address, 0); }
  void write(Address address, std::uint64_t value) { access(Direction::kWrite, address, value); }
  void sleep(hal::Interrupt /*line*/) {}

  std::uint64_t access(Direction direction, Address address, std::uint64_t value) {
    tlm::tlm_generic_payload payload;
    prepare(payload, direction, address, reinterpret_cast<std::byte*>(&value), Bytes{sizeof value});
    sc_core::sc_time delay;
    host->b_transport(payload, delay);
    return value;
  }
};

int sc_main(int argc, char** argv) {
  sc_core::sc_set_time_resolution(argc > 1 ? std::stod(argv[1]) : 1000, sc_core::SC_FS);
  Bench model("model", false);
  Bench rtl("rtl", true);
  sc_core::sc_start(sc_core::SC_ZERO_TIME);

  // Either sign, from 2^-16 to 2^16, so that sums round and small terms vanish.
  std::vector<std::uint16_t> operands(kM * kK + kK * kN);
  std::ranges::generate(operands, [random = std::mt19937(1)]() mutable { return (random() & 0x8fffU) + 0x3780; });
  for (Bench* bench : {&model, &rtl}) {
    bench->copy(Direction::kWrite, kA.address, std::as_writable_bytes(std::span(operands)));
    // Streams shorter than a load, as long, and longer.
    for (const std::uint64_t m : {std::uint64_t{1}, std::uint64_t{RtlArray::kRows}, kM}) {
      hal::MxuDriver<Bench&>(*bench, 0).submit({.m = m, .n = kN, .k = kK, .a = kA, .b = kB, .c = kC});
    }
  }

  unsigned compared = 0;
  unsigned summing = 0;
  unsigned differing = 0;
  while (sc_core::sc_pending_activity()) {
    sc_core::sc_start(1, sc_core::SC_NS);
    for (unsigned row = 0; row < RtlArray::kRows; ++row) {
      for (unsigned col = 0; col < RtlArray::kCols; ++col) {
        ++compared;
        summing += rtl.pes->pe(row, col).partial_sum != 0;
        differing += rtl.pes->pe(row, col) != model.pes->pe(row, col);
      }
    }
  }

  std::vector<std::byte> model_c(kM * kC.stride);
  std::vector<std::byte> rtl_c(model_c.size());
  model.copy(Direction::kRead, kC.address, model_c);
  rtl.copy(Direction::kRead, kC.address, rtl_c);
  std::cout << differing << " of " << compared << " PE-cycles differ; " << summing << " held a sum\n"
            << "the model took " << model.mxu.last_active().count() << " cycles, the RTL "
            << rtl.mxu.last_active().count() << "\nthe results " << (model_c == rtl_c ? "are the same\n" : "differ\n");
  return differing == 0 && summing > 0 && model_c == rtl_c && model.mxu.last_active() == rtl.mxu.last_active() ? 0 : 1;
}
