// One MXU between a host and a memory that know nothing of Systole. Usage: one_mxu [TIME_RESOLUTION_IN_FS]
#include <cstring>
#include <iostream>
#include <systole/hal/drivers.hpp>
#include <systole/mxu/mxu.hpp>

using namespace sc_core;
namespace hal = systole::hal;

constexpr int kM = 40;
constexpr int kN = 24;
constexpr int kK = 50;

struct Matrices {
  std::int8_t a[kM][kK];
  std::int8_t b[kK][kN];
  std::int32_t c[kM][kN];
};

struct Memory : sc_module {
  tlm_utils::simple_target_socket<Memory> socket{"socket"};
  Matrices contents{};

  explicit Memory(const sc_module_name& name) : sc_module(name) {
    socket.register_b_transport(this, &Memory::transport);
  }

  void transport(tlm::tlm_generic_payload& payload, sc_time& delay) {
    const std::size_t size = payload.get_data_length();
    if (size > sizeof contents || payload.get_address() > sizeof contents - size) {
      return payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    unsigned char* mine = reinterpret_cast<unsigned char*>(&contents) + payload.get_address();
    unsigned char* theirs = payload.get_data_ptr();
    std::memcpy(payload.is_read() ? theirs : mine, payload.is_read() ? mine : theirs, size);
    delay += sc_time(20, SC_NS);
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
  }
};

struct Host : sc_module {
  using SC_CURRENT_USER_MODULE = Host;

  tlm_utils::simple_initiator_socket<Host> socket{"socket"};
  sc_in<bool> irq{"irq"};
  sc_time finished;

  explicit Host(const sc_module_name& name) : sc_module(name) { SC_THREAD(run); }

  void run() {
    hal::MxuDriver<Host&> mxu(*this, 0);
    mxu.submit({.m = kM,
                .n = kN,
                .k = kK,
                .a = {offsetof(Matrices, a), sizeof Matrices::a[0]},
                .b = {offsetof(Matrices, b), sizeof Matrices::b[0]},
                .c = {offsetof(Matrices, c), sizeof Matrices::c[0]},
                .type = hal::DataType::kI8,
                .out_type = hal::DataType::kI32});
    mxu.drain();
    finished = sc_time_stamp();
  }

  // These three are all that the HAL's drivers ask of a bus.
  std::uint64_t read(hal::Address address) { return access(systole::Direction::kRead, address, 0); }
  void write(hal::Address address, std::uint64_t value) { access(systole::Direction::kWrite, address, value); }
  void sleep(hal::Interrupt /*line*/) {
    if (!irq.read()) {
      wait(irq.posedge_event());
    }
  }

  std::uint64_t access(systole::Direction direction, hal::Address address, std::uint64_t value) {
    tlm::tlm_generic_payload payload;
    systole::prepare(payload, direction, address, reinterpret_cast<std::byte*>(&value), systole::Bytes{sizeof value});
    sc_time delay(1, SC_NS);
    socket->b_transport(payload, delay);
    sc_assert(payload.is_response_ok());
    wait(delay);
    return value;
  }
};

int sc_main(int argc, char** argv) {
  sc_set_time_resolution(argc > 1 ? std::stod(argv[1]) : 1000, SC_FS);

  Host host("host");
  systole::Mxu mxu("mxu", {.array = {.rows = 16, .cols = 16}});
  Memory memory("memory");
  sc_signal<bool> irq("irq");
  host.socket.bind(mxu.registers);
  mxu.memory.bind(memory.socket);
  mxu.irq(irq);
  host.irq(irq);

  auto& [a, b, c] = memory.contents;
  for (int k = 0; k < kK; ++k) {
    for (int m = 0; m < kM; ++m) {
      a[m][k] = static_cast<std::int8_t>(m - k);
    }
    for (int n = 0; n < kN; ++n) {
      b[k][n] = static_cast<std::int8_t>(n + k);
    }
  }
  sc_start();

  constexpr int kSum = (kK - 1) * kK / 2;
  constexpr int kSumOfSquares = kSum * (2 * kK - 1) / 3;
  int wrong = 0;
  for (int m = 0; m < kM; ++m) {
    for (int n = 0; n < kN; ++n) {
      wrong += c[m][n] != kK * m * n + (m - n) * kSum - kSumOfSquares;
    }
  }
  std::cout << "the host was done after " << host.finished / sc_time(1, SC_NS) << " cycles\n"
            << wrong << " results are wrong\n";
  return wrong == 0 && host.finished > SC_ZERO_TIME ? 0 : 1;
}
