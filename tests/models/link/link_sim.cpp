#include <systole/link/link.hpp>

#include "models/bench.hpp"

namespace systole::bench {
namespace {

/// Four bytes a cycle each way, and 100 cycles across.
struct LinkTest : testing::Test {
  LinkTest() {
    host.socket.bind(link.near);
    link.far.bind(memory.socket);
  }

  void simulate(std::function<void()> script) {
    host.run(std::move(script));
    sc_core::sc_start();
  }

  Host host;
  Link link{unique("link"), {.bandwidth = 4_GBps, .latency = 100_cycles}};
  ForeignMemory memory;
};

TEST_F(LinkTest, TransfersQueueInOneDirectionAndPassThoseInTheOther) {
  simulate([&] {
    host.send(write_of(0, pattern(4000)));
    EXPECT_EQ(host.delay, ns(1200));
    host.send(write_of(4000, pattern(2000)));
    EXPECT_EQ(host.delay, ns(1700));
    Request read = read_of(0, 4000);
    EXPECT_EQ(host.send(read), tlm::TLM_OK_RESPONSE);
    EXPECT_EQ(host.delay, ns(1200));
    EXPECT_EQ(read.data, pattern(4000));
    EXPECT_FALSE(read.is_dmi_allowed());
  });
  const UnitRecord record = link.record(2000_cycles);
  EXPECT_EQ(record.cycles_in(State::kBusy), 1500_cycles);
  EXPECT_EQ(record.counter("write_bytes"), 6000);
  EXPECT_EQ(record.counter("read_bytes"), 4000);
}

TEST_F(LinkTest, TheTargetsTimeAddsWhetherItWaitsOrAnnotates) {
  memory.waits = ns(30);
  memory.annotates = ns(7);
  simulate([&] {
    host.send(read_of(0, 40));
    EXPECT_EQ(sc_core::sc_time_stamp() + host.delay, ns(247));
  });
}

TEST(Link, EachPacketAddsItsOverheadAndAnAnswerIsOnePacket) {
  Host host;
  Link link("link", {.bandwidth = 4_GBps, .latency = 100_cycles, .payload = 100_B, .overhead = 20_B});
  ForeignMemory memory;
  host.socket.bind(link.near);
  link.far.bind(memory.socket);
  host.run([&] {
    host.send(write_of(0, pattern(920)));
    EXPECT_EQ(host.delay, ns(200 + 230 + 50 + 5));
  });
  sc_core::sc_start();
}

TEST(Link, RefusesAFiniteBuffer) {
  EXPECT_THAT(refusal<Link>([](LinkConfig& config) { config.buffer = 4_KiB; }), testing::HasSubstr("NetworkRouter"));
}

TEST_F(LinkTest, ErrorsAndDebugAccessesCarryNoData) {
  memory.failing = {8, 1_B};
  simulate([&] {
    EXPECT_EQ(host.send(read_of(0, 400)), tlm::TLM_GENERIC_ERROR_RESPONSE);
    EXPECT_EQ(host.delay, ns(200));
    EXPECT_EQ(host.poke(64, pattern(16)), 16);
    EXPECT_EQ(host.peek(64, 16), pattern(16));
  });
  EXPECT_EQ(link.last_active(), Cycles{});
}

}  // namespace
}  // namespace systole::bench
