// Loads and stores, of RV64I and of the F extension.

#include <array>
#include <cstring>
#include <systole/scalar/isa/state.hpp>

namespace systole::riscv {
namespace {

// These two stay out of line so that an access to data memory needs no stack frame.
[[gnu::noinline]] Address load_elsewhere(State& s, const Instruction& i, Address pc, Address address, unsigned size,
                                         Destination destination) {
  std::uint64_t value = 0;
  if (s.memory.read(address, std::as_writable_bytes(std::span(&value, 1)).first(size))) {
    s.deliver(destination, i.rd, value, 8 * size);
    return pc + i.length;
  }
  if (s.memory.is_unknown(address, size)) {
    return s.raise({TrapCause::kUnknownValue, pc, address});
  }
  if (s.memory.touches_data(address, size) || s.memory.touches_instructions(address, size)) {
    return s.raise({TrapCause::kLoadAccess, pc, address, Refusal::kCrossesEdge});
  }
  s.pending = {{Direction::kRead, address, Bytes{size}, 0}, destination, i.rd, pc + i.length};
  s.suspend(Hart::Stop::kAccess);
  return pc;
}

[[gnu::noinline]] Address store_elsewhere(State& s, const Instruction& i, Address pc, Address address, unsigned size,
                                          std::uint64_t value) {
  if (s.memory.write(address, std::as_bytes(std::span(&value, 1)).first(size))) {
    return pc + i.length;
  }
  if (s.memory.touches_instructions(address, size)) {
    return s.raise({TrapCause::kStoreAccess, pc, address, Refusal::kReadOnly});
  }
  if (s.memory.touches_data(address, size)) {
    return s.raise({TrapCause::kStoreAccess, pc, address, Refusal::kCrossesEdge});
  }
  s.pending = {{Direction::kWrite, address, Bytes{size}, value}, Destination::kNone, 0, pc + i.length};
  s.suspend(Hart::Stop::kAccess);
  return pc;
}

template <class T, Destination To>
Address load(State& s, const Instruction& i, Address pc) {
  if (To == Destination::kFloat && !s.float_enabled()) {
    return s.raise_illegal(pc);
  }
  const Address address = s.x[i.rs1] + i.extended();
  if (!s.memory.is_plain_data(address)) [[unlikely]] {
    return load_elsewhere(s, i, pc, address, sizeof(T), To);
  }
  T value = 0;
  std::memcpy(&value, s.memory.data_at(address), sizeof(T));
  s.deliver(To, i.rd, value, 8 * sizeof(T));
  return pc + i.length;
}

template <class T, bool Float = false>
Address store(State& s, const Instruction& i, Address pc) {
  if (Float && !s.float_enabled()) {
    return s.raise_illegal(pc);
  }
  const Address address = s.x[i.rs1] + i.extended();
  const auto value = static_cast<T>(Float ? s.f[i.rs2] : s.x[i.rs2]);
  if (i.rs1 == kStackPointer && address < s.stack_limit) [[unlikely]] {
    return s.raise_stack_overflow(pc, address);
  }
  if (!s.memory.is_plain_data(address)) [[unlikely]] {
    return store_elsewhere(s, i, pc, address, sizeof(T), value);
  }
  std::memcpy(s.memory.data_at(address), &value, sizeof(T));
  return pc + i.length;
}

constexpr std::array kEncodings{
    by_funct3(kLoad, 0, Format::kI, load<std::uint8_t, Destination::kSigned>),
    by_funct3(kLoad, 1, Format::kI, load<std::uint16_t, Destination::kSigned>),
    by_funct3(kLoad, 2, Format::kI, load<std::uint32_t, Destination::kSigned>),
    by_funct3(kLoad, 3, Format::kI, load<std::uint64_t, Destination::kSigned>),
    by_funct3(kLoad, 4, Format::kI, load<std::uint8_t, Destination::kUnsigned>),
    by_funct3(kLoad, 5, Format::kI, load<std::uint16_t, Destination::kUnsigned>),
    by_funct3(kLoad, 6, Format::kI, load<std::uint32_t, Destination::kUnsigned>),
    by_funct3(kLoadFp, 2, Format::kI, load<std::uint32_t, Destination::kFloat>),

    by_funct3(kStore, 0, Format::kS, store<std::uint8_t>),
    by_funct3(kStore, 1, Format::kS, store<std::uint16_t>),
    by_funct3(kStore, 2, Format::kS, store<std::uint32_t>),
    by_funct3(kStore, 3, Format::kS, store<std::uint64_t>),
    by_funct3(kStoreFp, 2, Format::kS, store<std::uint32_t, true>),
};

}  // namespace

std::span<const Encoding> load_store_encodings() { return kEncodings; }

}  // namespace systole::riscv
