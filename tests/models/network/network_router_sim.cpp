#include <deque>
#include <systole/conformance/target_bench.hpp>
#include <systole/network/network_router.hpp>

#include "models/bench.hpp"
#include "traffic.hpp"

namespace systole::bench {
namespace {

/// Four bytes a cycle, 100 cycles a hop, and 32 bytes more for each packet of 256.
constexpr LinkConfig kSerdes{.bandwidth = 4_GBps, .latency = 100_cycles, .overhead = 32_B, .buffer = 8_KiB};

NetworkRouter::Config line_of_three() {
  return {.network = network_traffic::network_of({{3, 1, 1}}, kSerdes),
          .initiators = {0},
          .targets = {{2, {0x1000, 64_KiB}}}};
}

TEST(NetworkRouter, PassesTheConformanceBenchOverSeveralHopsAndRoutes) {
  NetworkRouter::Config config{.network = network_traffic::network_of({{2, 2, 1}}, kSerdes),
                               .initiators = {0},
                               .targets = {{3, {0, 4_KiB}}, {1, {0x2000, 4_KiB}}},
                               .message = 16_B};
  config.network.set_jitter(50_cycles, 1);
  NetworkRouter router("router", config);
  conformance::WaitingMemory waiting("waiting", 4_KiB, ns(7));
  conformance::AnnotatingMemory annotating("annotating", 4_KiB, ns(7));
  conformance::TargetBench bench("bench", {.storage = {{0, 4_KiB}, {0x2000, 4_KiB}},
                                           .unmapped = {{0x1000, 4_KiB}, conformance::all_from(0x3000)}});
  bench.socket.bind(router.input(0));
  router.output(0).bind(waiting.socket);
  router.output(1).bind(annotating.socket);
  sc_core::sc_start();
  EXPECT_THAT(bench.findings(), testing::IsEmpty());
  EXPECT_THAT(waiting.findings(), testing::IsEmpty());
  EXPECT_THAT(annotating.findings(), testing::IsEmpty());
}

TEST(NetworkRouter, DataGoesOneWayAndAnEmptyPacketTheOther) {
  NetworkRouter router("router", line_of_three());
  Host host;
  ForeignMemory memory;
  memory.waits = ns(30);
  host.socket.bind(router.input(0));
  router.output(0).bind(memory.socket);
  host.run([&] {
    // Four hops, 1024 bytes in four packets, the memory, and the empty packet on each of two links.
    const sc_core::sc_time each = ns(400 + 288 + 30 + 2 * 8);
    EXPECT_EQ(host.send(write_of(0x1010, pattern(1024))), tlm::TLM_OK_RESPONSE);
    EXPECT_EQ(sc_core::sc_time_stamp() + host.delay, each);
    Request read = read_of(0x1010, 1024);
    EXPECT_EQ(host.send(read), tlm::TLM_OK_RESPONSE);
    EXPECT_EQ(sc_core::sc_time_stamp() + host.delay, 2 * each);
    EXPECT_EQ(read.data, pattern(1024));
  });
  sc_core::sc_start();
  for (Network::LinkId link = 0; link < 4; ++link) {
    const UnitRecord record = router.link(link).record(2000_cycles);
    EXPECT_EQ(record.counter("bytes"), 1024);
    EXPECT_EQ(record.counter("overhead_bytes"), 5 * 32);
    EXPECT_EQ(record.cycles_in(State::kBusy), Cycles{288 + 8});
  }
}

TEST(NetworkRouter, EveryNodeOfARingWritesAcrossItAtOnceThroughFullBuffers) {
  constexpr unsigned kNodes = 6;
  constexpr std::size_t kSize = 20'000;
  LinkConfig link = kSerdes;
  link.buffer = 256_B;
  NetworkRouter::Config config{.network = network_traffic::network_of({{kNodes, 1, 1}, {true, false, false}}, link),
                               .message = 256_B};
  config.network.set_jitter(400_cycles, 7);
  for (unsigned node = 0; node < kNodes; ++node) {
    config.initiators.push_back(node);
    config.targets.push_back({node, {node * kSize, Bytes{kSize}}});
  }
  NetworkRouter router("router", config);
  std::deque<Host> hosts(kNodes);
  std::deque<ForeignMemory> memories(kNodes);
  for (unsigned node = 0; node < kNodes; ++node) {
    hosts[node].socket.bind(router.input(node));
    router.output(node).bind(memories[node].socket);
    hosts[node].run([&host = hosts[node], node] {
      const Address across = (node + kNodes / 2) % kNodes * kSize;
      host.send(write_of(across, pattern(kSize, node)));
      Request read = read_of(across, kSize);
      host.send(read);
      EXPECT_EQ(read.data, pattern(kSize, node));
    });
  }
  sc_core::sc_start();
  // Each of 12 transfers takes three hops, and either way round is as short.
  for (Network::LinkId id = 0; id < 2 * kNodes; ++id) {
    EXPECT_NEAR(router.link(id).link().wires.data().real(), 3.0 * kSize, 0.15 * kSize);
  }
}

TEST(NetworkRouter, RefusesWhatItCannotRoute) {
  const auto spoilt = [](const std::function<void(NetworkRouter::Config&)>& spoil) {
    return refusal<NetworkRouter>([&](NetworkRouter::Config& config) { spoil(config = line_of_three()); });
  };
  using testing::HasSubstr;
  EXPECT_THAT(spoilt([](auto& config) { config.message = {}; }), HasSubstr("message must be above 0"));
  EXPECT_THAT(spoilt([](auto& config) { config.initiators = {3}; }), HasSubstr("no node 3"));
  EXPECT_THAT(spoilt([](auto& config) { config.targets.push_back({1, {0x2000, 1_B}}); }),
              HasSubstr("overlap at 0x2000"));
  EXPECT_THAT(spoilt([](auto& config) { config.initiators = {config.network.add_node("island")}; }),
              HasSubstr("no route leads from island to node2"));
  EXPECT_THAT(spoilt([](auto& config) { config.clock = 2_GHz; }), HasSubstr("differ in frequency"));
}

}  // namespace
}  // namespace systole::bench
