// Random register accesses and random firmware on a small TPU. Units may fault; the simulator must go on.
#include <tlm_utils/simple_initiator_socket.h>

#include <array>
#include <cstring>
#include <systole/hal/control_registers.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/host/shipped.hpp>
#include <systole/tpu/tpu_chip.hpp>

#include "models/scalar/assembler.hpp"
#include "models/scalar/test_image.hpp"
#include "models/vpu/programs.hpp"
#include "targets.hpp"

namespace systole::fuzz {
namespace {

namespace map = hal::map;

/// What an input's first byte of an address or a value chooses.
constexpr std::array<Address, 12> kBases{
    0,          map::kControl, map::kSemaphores, map::dma(0),      map::mxu(0),      map::kVpu,
    map::kVmem, map::kHbm,     map::kHostDma,    map::kHostMemory, map::kDataMemory, map::dma(1)};

Address from_outside(Address address) { return address < map::kHbm ? core_address(0, address) : address; }

/// SystemC elaborates once, so all inputs share one chip, with a reset between them.
class Bench : public sc_core::sc_module {
 public:
  static Bench& fresh() {
    static Bench& bench = *new Bench("bench");
    for (const bool level : {true, false}) {
      bench.reset_.write(level);
      pass(4);
    }
    const auto& first = hal::vpu::programs::kBiasRelu;
    const auto& second = hal::vpu::programs::kFlashStep<hal::vpu::programs::Masking::kCausal>;
    bench.poke(map::kVmem, std::as_bytes(std::span(first.data(), first.size())));
    bench.poke(map::kVmem + 0x400, std::as_bytes(std::span(second.data(), second.size())));
    return bench;
  }

  static void pass(double nanoseconds) { sc_core::sc_start(nanoseconds, sc_core::SC_NS); }

  void access(Direction direction, Address address, std::uint64_t value, Bytes size = 8_B) {
    prepare(payload_, direction, from_outside(address), reinterpret_cast<std::byte*>(&value), size);
    wanted_.notify(sc_core::SC_ZERO_TIME);
    pass(1);
    expect(payload_.get_response_status() != tlm::TLM_INCOMPLETE_RESPONSE);
  }

  const TpuChip& chip() const { return chip_; }

 private:
  SC_HAS_PROCESS(Bench);
  explicit Bench(const sc_core::sc_module_name& name)
      : sc_module(name),
        chip_("chip",
              std::get<TpuConfig>(shipped_platform("edge-npu", {"mxu.rows=8", "mxu.cols=8", "dma.count=2",
                                                                "dma.startup=5ns", "launch=0ns", "hbm.size=16MiB"}))) {
    socket_.bind(chip_.registers);
    chip_.reset(reset_);
    SC_METHOD(send);
    sensitive << wanted_;
    dont_initialize();
  }

  void send() {
    sc_core::sc_time delay;
    socket_->b_transport(payload_, delay);
  }

  void poke(Address address, std::span<const std::byte> bytes) {
    std::vector<std::byte> copy(bytes.begin(), bytes.end());
    prepare(payload_, Direction::kWrite, from_outside(address), copy.data(), Bytes{copy.size()});
    expect(socket_->transport_dbg(payload_) == copy.size());
  }

  tlm_utils::simple_initiator_socket<Bench> socket_{"socket"};
  TpuChip chip_;
  sc_core::sc_signal<bool> reset_{"reset"};
  sc_core::sc_event wanted_;
  tlm::tlm_generic_payload payload_;
};

/// Zeros follow the input's end.
template <class T>
T take(std::string_view& input) {
  T value{};
  input.remove_prefix(input.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

/// A base and 16 bits, or any 64 bits.
std::uint64_t take_number(std::string_view& input) {
  const std::size_t base = take<std::uint8_t>(input) % (kBases.size() + 1);
  return base == kBases.size() ? take<std::uint64_t>(input) : kBases.at(base) + take<std::uint16_t>(input);
}

}  // namespace

/// A step is a byte, an address and a value. The byte has a size less 1 in [2:0], a read in [3] and a pause above.
void fuzz_registers(std::string_view input) {
  Bench& bench = Bench::fresh();
  while (!input.empty()) {
    const unsigned kind = take<std::uint8_t>(input);
    const Address address = take_number(input);
    bench.access((kind & 8U) != 0 ? Direction::kRead : Direction::kWrite, address, take_number(input),
                 Bytes{kind % 8 + 1});
    Bench::pass((kind >> 4U) * 20 + 1);
  }
  Bench::pass(1000);
}

/// The input is code. It finds the first seven bases from x8 up, and a trap handler that steps over any instruction.
void fuzz_firmware(std::string_view input) {
  using namespace assembler;
  constexpr Word kScratch = 31;
  std::vector<Word> code{auipc(kScratch, 0),
                         addi(kScratch, kScratch, 16),
                         csrw(kMtvec, kScratch),
                         jal(0, 20),
                         csrr(kScratch, kMepc),
                         addi(kScratch, kScratch, 4),
                         csrw(kMepc, kScratch),
                         kMret,
                         lui(2, map::kDataMemory / 4096 + 8)};
  for (Word i = 0; i < 7; ++i) {
    code.push_back(lui(8 + i, static_cast<Word>(kBases.at(i) / 4096)));
  }
  while (!input.empty()) {
    code.push_back(take<Word>(input));
  }
  Bench& bench = Bench::fresh();
  bench.chip().load_firmware(TestImage(code).load());
  bench.access(Direction::kWrite, hal::control::kStart.at(map::kControl), 1);
  Bench::pass(4000);
}

}  // namespace systole::fuzz
