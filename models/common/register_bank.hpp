#pragma once

#include <functional>
#include <span>
#include <systole/common/cycle_clock.hpp>
#include <systole/common/sockets.hpp>
#include <systole/hal/register.hpp>
#include <variant>
#include <vector>

namespace systole {

/// Decodes a unit's registers, with the base protocol's corners solved once.
///
/// An access may have any length and alignment, with byte enables, as long as every enabled byte falls in a register
/// that allows it; otherwise it gets an error and has no effect. Streaming gets a burst error. Reads have no side
/// effects. A register that acts does so when its lowest byte is written, so a 32-bit host writes the high half first.
class RegisterBank : public TargetHandler {
 public:
  using Reader = std::function<std::uint64_t(std::size_t index)>;
  using Action = std::function<void(std::uint64_t value, Cycles at)>;

  explicit RegisterBank(const CycleClock& clock) : clock_(clock) {}

  void constant(const hal::Register& which, std::uint64_t value);

  /// `count`, if given, is how many of the declared registers exist.
  void computed(hal::Register which, Reader read, std::optional<std::size_t> count = {});

  /// Keeps its value in `words`, and then tells `changed`, if there is one.
  void stored(const hal::Register& which, std::span<std::uint64_t> words, Action changed = {});

  void action(const hal::Register& which, Action act);

  /// In order of address.
  std::vector<hal::Register> registers() const;

  /// Where a register is kept, if a write to it does nothing else. Otherwise null.
  std::uint64_t* latch(Address offset);

  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  unsigned debug(tlm::tlm_generic_payload& payload) override;

 private:
  struct Entry {
    hal::Register declaration;
    std::uint64_t* words = nullptr;
    std::variant<std::monostate, Reader, Action> behaviour{};
    std::uint64_t upper = 0;  ///< Bytes written to an action that has yet to fire.
  };

  /// The part of a payload that falls in one register.
  struct Slice {
    Entry* entry;  ///< Null where there is none.
    std::size_t index;
    unsigned lanes;     ///< A bit for each byte of the register that is accessed.
    std::size_t start;  ///< Where the register's byte 0 would be in the payload's data; may wrap below 0.
  };

  void add(Entry entry);
  Slice word_at(Address word);
  Slice slice(const tlm::tlm_generic_payload& payload, Address word, bool use_enables);
  tlm::tlm_response_status check(const tlm::tlm_generic_payload& payload);
  static void read(const Slice& slice, unsigned char* data);
  static void write(const Slice& slice, const unsigned char* data, Cycles at);

  const CycleClock& clock_;
  std::vector<Entry> entries_;
};

}  // namespace systole
