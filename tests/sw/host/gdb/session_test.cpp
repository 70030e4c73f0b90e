#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <systole/host/gdb/session.hpp>

namespace systole::gdb {
namespace {

/// Two cores, and 16 bytes of memory at address 0.
struct Toy : DebugTarget {
  unsigned cores() const override { return 2; }
  std::string describe(unsigned /*core*/) const override { return "toy"; }

  std::optional<std::uint64_t> read_register(unsigned core, unsigned number) override {
    return number < kFirstCsr ? std::optional(registers.at(core)[number]) : std::nullopt;
  }

  bool write_register(unsigned core, unsigned number, std::uint64_t value) override {
    if (number < kFirstCsr) {
      registers.at(core)[number] = value;
    }
    return number < kFirstCsr;
  }

  std::size_t read_memory(unsigned /*core*/, Address address, std::span<std::byte> bytes) override {
    const auto rest = std::span(memory).subspan(std::min(address, memory.size()));
    const std::size_t size = std::min(rest.size(), bytes.size());
    std::copy_n(rest.begin(), size, bytes.begin());
    return size;
  }

  bool write_memory(unsigned /*core*/, Address address, std::span<const std::byte> bytes) override {
    const bool fits = address < memory.size() && bytes.size() <= memory.size() - address;
    if (fits) {
      std::ranges::copy(bytes, &memory[address]);
    }
    return fits;
  }

  /// The body of the reply.
  std::string ask(std::string_view packet) {
    const std::string reply = session.receive(framed(packet));
    return reply.size() < 5 ? reply : reply.substr(2, reply.size() - 5);
  }

  std::array<std::array<std::uint64_t, kFirstCsr>, 2> registers{};
  std::array<std::byte, 16> memory{};
  Session session{*this};
};

TEST(GdbSession, APacketMayComeInPiecesAndIsRefusedIfItsChecksumIsWrong) {
  Toy toy;
  EXPECT_EQ(toy.session.receive("+$T"), "");
  EXPECT_EQ(toy.session.receive("1#8"), "");
  EXPECT_EQ(toy.session.receive("5"), "+$OK#9a");
  EXPECT_EQ(toy.session.receive("-"), "$OK#9a");
  EXPECT_EQ(toy.session.receive("$T1#86"), "-");
  EXPECT_EQ(toy.session.receive(framed(std::string(kLargestPacket + 1, 'q'))), "-");
}

TEST(GdbSession, RegistersAreLittleEndianAndBelongToTheSelectedThread) {
  Toy toy;
  EXPECT_EQ(toy.ask("Hg2"), "OK");
  EXPECT_EQ(toy.ask("P20=3412000000000000"), "OK");
  EXPECT_EQ(toy.registers[1][kPc], 0x1234);
  EXPECT_EQ(toy.ask("p21"), "00000000");
  const std::string all = toy.ask("g");
  EXPECT_EQ(toy.ask("Hg1"), "OK");
  EXPECT_EQ(toy.ask('G' + all), "OK");
  EXPECT_EQ(toy.registers[0][kPc], 0x1234);
  EXPECT_EQ(toy.ask("Hg3"), "E01");
}

TEST(GdbSession, AReadStopsShortAtTheEndOfMemory) {
  Toy toy;
  EXPECT_EQ(toy.ask("Me,2:abcd"), "OK");
  EXPECT_EQ(toy.ask("md,ffffffffffff"), "00abcd");
  EXPECT_EQ(toy.ask("m10,1"), "E01");
  EXPECT_EQ(toy.ask("M0,2:ab"), "E01");
}

TEST(GdbSession, TheFirstActionThatNamesAThreadIsItsOwn) {
  Toy toy;
  EXPECT_EQ(toy.ask("vCont;s:2;c"), "+");
  EXPECT_EQ(toy.session.action(0), Session::Action::kContinue);
  EXPECT_EQ(toy.session.action(1), Session::Action::kStep);
  toy.session.receive("\x03");
  EXPECT_TRUE(toy.session.interrupted());
  EXPECT_EQ(toy.session.stop(1, Signal::kInterrupt), framed("T02thread:2;"));
  toy.ask("vCont;c:2");
  EXPECT_EQ(toy.session.action(0), Session::Action::kStay);
}

TEST(GdbSession, EveryWellFramedPacketIsAcknowledgedWhateverItHolds) {
  const std::array<std::string_view, 20> pieces{"g",
                                                "G",
                                                "p",
                                                "P",
                                                "m",
                                                "M",
                                                "H",
                                                "T",
                                                "Z",
                                                "z",
                                                "vCont;",
                                                "s",
                                                ":",
                                                ",",
                                                "=",
                                                "1",
                                                "-1",
                                                "ffffffffffffffff",
                                                "qThreadExtraInfo,",
                                                "qXfer:features:read:target.xml:"};
  std::mt19937 random(1);
  Toy toy;
  for (int i = 0; i < 20000; ++i) {
    std::string packet;
    for (auto count = random() % 6; count > 0; --count) {
      packet += pieces[random() % pieces.size()];
    }
    ASSERT_EQ(toy.session.receive(framed(packet)).front(), '+') << packet;
  }
}

}  // namespace
}  // namespace systole::gdb
