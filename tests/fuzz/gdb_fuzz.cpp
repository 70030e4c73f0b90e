#include <algorithm>
#include <systole/host/gdb/session.hpp>

#include "targets.hpp"

namespace systole::fuzz {

namespace {

/// Two cores, of which the second refuses writes and cuts reads short.
class TwoCores : public gdb::DebugTarget {
 public:
  unsigned cores() const override { return 2; }
  std::string describe(unsigned core) const override { return std::to_string(checked(core)); }
  std::optional<std::uint64_t> read_register(unsigned core, unsigned) override { return checked(core); }
  bool write_register(unsigned core, unsigned, std::uint64_t) override { return checked(core) == 0; }
  std::size_t read_memory(unsigned core, Address, std::span<std::byte> bytes) override {
    std::ranges::fill(bytes, std::byte{});
    return bytes.size() >> checked(core);
  }
  bool write_memory(unsigned core, Address, std::span<const std::byte>) override { return checked(core) == 0; }

 private:
  unsigned checked(unsigned core) const {
    expect(core < cores());
    return core;
  }
};

}  // namespace

/// The bytes as they are, and then each line as a packet, since a fuzzer seldom guesses a checksum.
void fuzz_gdb(std::string_view input) {
  TwoCores target;
  gdb::Session(target).receive(input);
  gdb::Session session(target);
  while (!input.empty()) {
    const std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
    session.receive(gdb::framed(line));
    if (session.state() == gdb::Session::State::kRunning) {
      session.stop(0, gdb::Signal::kTrap);
    }
  }
}

}  // namespace systole::fuzz
