#include <deque>
#include <systole/common/memory_port.hpp>

#include "models/bench.hpp"

namespace systole {
namespace {

using namespace bench;
using testing::ElementsAre;
using testing::Pair;

/// The least that can own a port: it makes one transfer in cycle 0, and notes when that is done.
struct Owner : sc_core::sc_module {
  explicit Owner(const PortConfig& config, SharedClock shared = {},
                 const sc_core::sc_module_name& name = unique("owner"))
      : sc_module(name), clock(shared_or_own(std::move(shared), 1_GHz, "owner")), port(socket, *clock, alarm, config) {}

  void transfer(Direction direction, const StridedRange& range) {
    data = pattern(range.size().count());
    begin = [this, direction, range] {
      const auto bytes = std::as_writable_bytes(std::span(data));
      return direction == Direction::kRead ? port.read(range, bytes, 7) : port.write(range, bytes, 7);
    };
    sc_core::sc_spawn([this] { alarm.wake_now(); });
  }

  void step(Cycles now) {
    port.advance();
    if (!ticket) {
      ticket = begin();
    }
    if (!done && port.done(*ticket)) {
      done = now.count();
    }
  }

  InitiatorSocket socket{"socket"};
  SharedClock clock;
  Alarm alarm{*clock, [this](Cycles now) { step(now); }};
  MemoryPort port;
  Data data;
  std::function<MemoryPort::Ticket()> begin;
  std::optional<MemoryPort::Ticket> ticket;
  std::optional<std::uint64_t> done;
};

struct Link {
  explicit Link(const PortConfig& config) : owner(config) { owner.socket.bind(memory.socket); }

  Owner owner;
  ForeignMemory memory;
};

TEST(MemoryPort, ItsRateIsTheLesserOfItsOwnAndItsWindowOverTheLatency) {
  struct Case {
    unsigned outstanding;
    std::optional<Bandwidth> bandwidth;
    double waits;
    double annotates;
    std::uint64_t cycles;
  };
  // 1024 bursts of 64 bytes.
  const std::vector<Case> cases{
      {4, {}, 100, 0, 25'600},     {4, {}, 0, 100, 25'600},    {4, {}, 30, 70, 25'600},
      {1, {}, 10, 0, 10'240},      {32, {}, 100, 0, 3200},     {4, 8_GBps, 100, 0, 25'600},
      {4, 2_GBps, 100, 0, 32'768}, {16, 3_GBps, 0, 0, 21'846}, {16, {}, 0, 0, 0},
  };
  std::deque<Link> links;
  for (const Case& c : cases) {
    for (const Direction direction : {Direction::kRead, Direction::kWrite}) {
      Link& link = links.emplace_back(PortConfig{64_B, c.outstanding, c.bandwidth});
      link.memory.waits = ns(c.waits);
      link.memory.annotates = ns(c.annotates);
      link.memory.bytes = pattern(65'536, 2);
      link.owner.transfer(direction, StridedRange::contiguous(0, 64_KiB));
    }
  }
  sc_core::sc_start();
  for (std::size_t i = 0; i < links.size(); ++i) {
    EXPECT_EQ(links[i].owner.done, cases[i / 2].cycles) << "case " << i / 2;
    const Data moved = pattern(65'536, i % 2 == 0 ? 2 : 1);
    EXPECT_TRUE(links[i].owner.data == moved && links[i].memory.bytes == moved) << "case " << i / 2;
  }
}

TEST(MemoryPort, BurstsEndAtRowsAndAtMultiplesOfTheBurst) {
  Link link({.burst = 64_B, .outstanding = 1});
  link.owner.transfer(Direction::kRead, StridedRange::rows(60, 70_B, 2, 200));
  sc_core::sc_start();
  EXPECT_THAT(link.memory.bursts, ElementsAre(Pair(60, 4), Pair(64, 64), Pair(128, 2), Pair(260, 60), Pair(320, 10)));
}

TEST(MemoryPort, AnErrorNamesItsBurstAndStopsThePort) {
  Link link({.burst = 64_B, .outstanding = 1});
  link.memory.waits = ns(5);
  link.memory.failing = {130, 1_B};
  link.owner.transfer(Direction::kWrite, StridedRange::contiguous(0, 1_KiB));
  sc_core::sc_start();
  ASSERT_TRUE(link.owner.port.error());
  EXPECT_EQ(link.owner.port.error()->text, "write of 0x80 + 64 bytes: the target answered with an error");
  EXPECT_EQ(link.owner.port.error()->command, 7);
  EXPECT_EQ(link.memory.bursts.size(), 3);
  EXPECT_FALSE(link.owner.done);
}

TEST(MemoryPort, ATransferThatRunsOnIntoAForeignMemoryReachesItInPlainBursts) {
  Owner owner({.burst = 256_B, .outstanding = 1, .direct = {{0, 512_B}}, .chunk = 512_B});
  Router router("router", {.inputs = {0}, .outputs = {{0, 512_B}, {512, 512_B}}});
  Sram sram("sram", {});
  ForeignMemory foreign;
  owner.socket.bind(router.input(0));
  router.output(0).bind(sram.socket);
  router.output(1).bind(foreign.socket);
  owner.transfer(Direction::kWrite, StridedRange::contiguous(0, 1_KiB));
  sc_core::sc_start();
  EXPECT_THAT(foreign.bursts, ElementsAre(Pair(0, 256), Pair(256, 256)));
  EXPECT_TRUE(std::equal(owner.data.begin() + 512, owner.data.end(), foreign.bytes.begin()));
}

TEST(MemoryPort, TwoPortsShareAnSramChunkByChunkAndTheOneBuiltFirstWinsTies) {
  const auto clock = std::make_shared<CycleClock>("clock", 1_GHz);
  const PortConfig config{.burst = 64_B, .outstanding = 1, .direct = {{0, 1_MiB}}, .chunk = 640_B};
  Owner first(config, clock);
  Owner second(config, clock);
  Router router("router", {.inputs = {0, 0}, .outputs = {{0, 1_MiB}}}, clock);
  Sram sram("sram", {.read_width = 64_B}, clock);
  first.socket.bind(router.input(0));
  second.socket.bind(router.input(1));
  router.output(0).bind(sram.socket);
  second.transfer(Direction::kRead, StridedRange::contiguous(0, 6400_B));
  first.transfer(Direction::kRead, StridedRange::contiguous(0, 6400_B));
  sc_core::sc_start();
  // Each is a chunk ahead, so they take turns of two chunks, or 20 cycles.
  EXPECT_EQ(first.done, 180);
  EXPECT_EQ(second.done, 200);
}

}  // namespace
}  // namespace systole
