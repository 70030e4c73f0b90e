#include <array>
#include <string_view>
#include <systole/scalar/isa/csr.hpp>
#include <systole/scalar/isa/state.hpp>

namespace systole::riscv {
namespace {

constexpr std::uint64_t kAll = ~std::uint64_t{0};
constexpr std::uint64_t kStatusMppMachine = 3U << 11U;
constexpr std::uint64_t kStatusSomeDirty = std::uint64_t{1} << 63U;
constexpr std::uint64_t kLines =
    static_cast<std::uint64_t>(InterruptLine::kSoftware) | static_cast<std::uint64_t>(InterruptLine::kExternal);
constexpr unsigned kLastFloatCsr = 0x003;

constexpr std::uint64_t misa_of(std::string_view extensions) {
  std::uint64_t misa = std::uint64_t{2} << 62U;  // XLEN is 64.
  for (const char letter : extensions) {
    misa |= std::uint64_t{1} << (letter - 'A');
  }
  return misa;
}

struct Register {
  unsigned number;
  std::uint64_t (*read)(const State&);
  void (*write)(State&, std::uint64_t) = nullptr;
  unsigned count = 1;  ///< Of registers alike, numbered upwards.
};

template <std::uint64_t Csrs::* Member, std::uint64_t Mask = kAll, unsigned Shift = 0>
std::uint64_t get(const State& s) {
  return (s.csr.*Member & Mask) >> Shift;
}

template <std::uint64_t Csrs::* Member, std::uint64_t Mask = kAll, unsigned Shift = 0>
void set(State& s, std::uint64_t value) {
  s.csr.*Member = (s.csr.*Member & ~Mask) | ((value << Shift) & Mask);
}

template <std::uint64_t Csrs::* Member, std::uint64_t Mask = kAll, unsigned Shift = 0>
constexpr Register stored(unsigned number) {
  return {number, get<Member, Mask, Shift>, set<Member, Mask, Shift>};
}

template <std::uint64_t Value>
std::uint64_t constant(const State& /*unused*/) {
  return Value;
}

void keep(State& /*unused*/, std::uint64_t /*unused*/) {}

std::uint64_t mstatus(const State& s) {
  return s.csr.mstatus | kStatusMppMachine | ((s.csr.mstatus & kStatusFs) == kStatusFs ? kStatusSomeDirty : 0);
}

std::uint64_t mcycle(const State& s) { return s.cycle + s.csr.mcycle_offset; }
std::uint64_t minstret(const State& s) { return s.retired() + s.csr.minstret_offset; }
std::uint64_t mtime(const State& s) { return s.cycle; }
void set_mcycle(State& s, std::uint64_t value) { s.csr.mcycle_offset = value - s.cycle; }
void set_minstret(State& s, std::uint64_t value) { s.csr.minstret_offset = value - s.retired(); }

constexpr auto kRegisters = std::to_array<Register>({
    stored<&Csrs::fcsr, 0x1f>(0x001),     // fflags
    stored<&Csrs::fcsr, 0xe0, 5>(0x002),  // frm
    stored<&Csrs::fcsr, 0xff>(0x003),
    {0x300, mstatus, set<&Csrs::mstatus, kStatusMie | kStatusMpie | kStatusFs>},
    {0x301, constant<misa_of("IMAFC")>, keep},
    stored<&Csrs::mie, kLines>(0x304),
    stored<&Csrs::mtvec, ~std::uint64_t{2}>(0x305),
    {0x320, constant<0>, keep},      // mcountinhibit
    {0x323, constant<0>, keep, 29},  // mhpmevent3 to 31
    stored<&Csrs::mscratch>(0x340),
    stored<&Csrs::mepc, ~std::uint64_t{1}>(0x341),
    stored<&Csrs::mcause>(0x342),
    stored<&Csrs::mtval>(0x343),
    {0x344, get<&Csrs::mip>, keep},
    {kMcycle, mcycle, set_mcycle},
    {kMinstret, minstret, set_minstret},
    {0xb03, constant<0>, keep, 29},  // mhpmcounter3 to 31
    {0xc00, mcycle},
    {0xc01, mtime},
    {0xc02, minstret},
    {0xf11, constant<0>, nullptr, 3},  // mvendorid, marchid, mimpid
    {0xf14, get<&Csrs::mhartid>},
    {0xf15, constant<0>},  // mconfigptr
});

const Register* find(const State& state, unsigned number) {
  if (number <= kLastFloatCsr && !state.float_enabled()) {
    return nullptr;
  }
  for (const Register& candidate : kRegisters) {
    if (number - candidate.number < candidate.count) {
      return &candidate;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<std::uint64_t> read_csr(const State& state, unsigned number) {
  const Register* found = find(state, number);
  return found != nullptr ? std::optional(found->read(state)) : std::nullopt;
}

bool write_csr(State& state, unsigned number, std::uint64_t value) {
  const Register* found = find(state, number);
  if (found == nullptr || found->write == nullptr) {
    return false;
  }
  found->write(state, value);
  if (number <= kLastFloatCsr) {
    state.csr.mstatus |= kStatusFs;
  }
  return true;
}

}  // namespace systole::riscv
