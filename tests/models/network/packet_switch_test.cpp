#include <gtest/gtest.h>

#include <random>
#include <stdexcept>

#include "traffic.hpp"

namespace systole::network_traffic {
namespace {

/// A byte a cycle, and 100 cycles a hop.
constexpr LinkConfig kWire{.bandwidth = 1_GBps, .latency = 100_cycles};

LinkConfig buffered(Bytes buffer) {
  LinkConfig link = kWire;
  link.buffer = buffer;
  return link;
}

TEST(PacketSwitch, AMessagePaysEachHopsLatencyButItsPacketsOnlyOnce) {
  LinkConfig link = kWire;
  link.overhead = 28_B;
  for (unsigned hops = 1; hops <= 4; ++hops) {
    Messages messages(network_of({{5, 1, 1}}, link));
    messages.send(0, hops, 1000_B);
    EXPECT_EQ(messages.run(), Cycles{hops * 100 + 1000 + 4 * 28});
    EXPECT_EQ(messages.sent[0], Cycles{1000 + 4 * 28});
  }
}

TEST(PacketSwitch, MessagesShareADirectionAndPassThoseInTheOther) {
  Messages messages(network_of({{2, 1, 1}}, kWire));
  messages.send(0, 1, 1000_B, 2);
  messages.send(1, 0, 1000_B);
  messages.run();
  EXPECT_EQ(messages.arrived, (std::vector{1100_cycles, 2100_cycles, 1100_cycles}));
}

TEST(PacketSwitch, AnEmptyMessagePassesWaitingData) {
  Messages messages(network_of({{3, 1, 1}}, buffered(1000_B)));
  messages.send(0, 2, 1000_B, 8);
  messages.send(0, 2, 0_B);
  EXPECT_GT(messages.run(), 8000_cycles);
  EXPECT_EQ(messages.arrived.back(), 200_cycles);
}

TEST(PacketSwitch, ABufferOfOneMessageSendsOneForEachRoundTrip) {
  Messages small(network_of({{2, 1, 1}}, buffered(1000_B)));
  small.send(0, 1, 1000_B, 10);
  EXPECT_EQ(small.run(), Cycles{9 * (1000 + 200) + 1100});

  Messages enough(network_of({{2, 1, 1}}, buffered(2000_B)));
  enough.send(0, 1, 1000_B, 10);
  EXPECT_EQ(enough.run(), Cycles{10 * 1000 + 100});
}

TEST(PacketSwitch, ASlowReceiverHoldsBackTheSenderOnceTheBuffersBetweenAreFull) {
  Messages messages(network_of({{4, 1, 1}}, buffered(2000_B)));
  messages.draining = 1'000'000_cycles;
  messages.send(0, 3, 1000_B, 7);
  messages.run();
  EXPECT_EQ(messages.sent[5], 6000_cycles);  // Three buffers hold two each.
  EXPECT_GT(messages.sent[6], messages.draining);
  for (Network::LinkId link = 0; link < messages.network.link_count(); ++link) {
    const bool onwards = messages.network.link(link).to > messages.network.link(link).from;
    EXPECT_EQ(messages.packets.fullest(link), onwards ? 2000_B : 0_B);
  }
}

TEST(PacketSwitch, TrafficToTheFarCornerOfACubeSpreadsOverAllSixRoutes) {
  Messages messages(network_of({{2, 2, 2}}, kWire));
  messages.send(0, 7, 1000_B, 60);
  EXPECT_LE(messages.run(), Cycles{21 * 1000 + 300});
  for (Network::LinkId id = 0; id < messages.network.link_count(); ++id) {
    const Network::Link& link = messages.network.link(id);
    const unsigned share = link.from == 0 || link.to == 7 ? 20 : 10;
    EXPECT_EQ(link.wires.data(), link.to > link.from ? 1000_B * share : 0_B) << link.from << " to " << link.to;
  }
}

TEST(PacketSwitch, AllToAllLoadsNoLinkOfATorusFarFromTheMean) {
  Messages messages(network_of({{4, 4, 1}, {true, true, false}}, buffered(8000_B)));
  for (unsigned turn = 0; turn < 16 * 16; ++turn) {
    for (Network::Node from = 0; from < 16; ++from) {
      messages.send(from, (from + turn) % 16, 1000_B);
    }
  }
  // A node's distances add up to 32, over its four links. Each node sees only its own, so they end up unequal.
  constexpr double kMean = 16 * 1000 * 32 / 4.0;
  EXPECT_LT(messages.run().real(), 1.15 * kMean);
  for (Network::LinkId link = 0; link < messages.network.link_count(); ++link) {
    EXPECT_NEAR(messages.network.link(link).wires.data().real(), kMean, 0.15 * kMean);
  }
}

TEST(PacketSwitch, ParallelLinksShareTrafficByTheirSpeeds) {
  Network network = network_of({{2, 1, 1}}, kWire);
  const Network::LinkId fast = network.add_link(0, 1, {.bandwidth = 4_GBps, .latency = 100_cycles}, "test");
  Messages messages(std::move(network));
  messages.send(0, 1, 1000_B, 50);
  EXPECT_EQ(messages.run(), 10'100_cycles);
  EXPECT_EQ(messages.network.link(fast).wires.data(), 40'000_B);
}

/// A ring that goes one way is the classic deadlock: every buffer fills with messages that want the next.
Network ring_with_chords(std::mt19937_64& random, Network::Node nodes) {
  Network network;
  const auto join = [&](Network::Node from, Network::Node to) {
    const Bandwidth bandwidth = 1_GBps * (1 + random() % 10);
    const Cycles latency{random() % 500};
    network.add_link(from, to, {.bandwidth = bandwidth, .latency = latency, .buffer = 1_KiB}, "test");
  };
  for (Network::Node node = 0; node < nodes; ++node) {
    network.add_node("node");
  }
  for (Network::Node node = 0; node < nodes; ++node) {
    join(node, (node + 1) % nodes);
    if (random() % 4 == 0) {
      join(node, static_cast<Network::Node>(random() % nodes));
    }
  }
  return network;
}

TEST(PacketSwitch, NoGraphDeadlocksUnderRandomLatenciesAndEveryRouteIsAShortestOne) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    std::mt19937_64 random(seed);
    const auto nodes = static_cast<Network::Node>(3 + seed % 10);
    Messages messages(ring_with_chords(random, nodes));
    messages.network.set_jitter(Cycles{seed % 4 * 1000}, seed);
    messages.draining = Cycles{seed % 3 * 700};
    Bytes over_all_hops;
    for (int count = 0; count < 300; ++count) {
      const auto from = static_cast<Network::Node>(random() % nodes);
      const auto to = static_cast<Network::Node>(random() % nodes);
      const Bytes size{random() % 1025};
      messages.send(from, to, size);
      over_all_hops += size * messages.network.hops(from, to);
    }
    ASSERT_NE(messages.run(), Cycles::max()) << "seed " << seed;
    Bytes carried;
    for (Network::LinkId link = 0; link < messages.network.link_count(); ++link) {
      carried += messages.network.link(link).wires.data();
      EXPECT_LE(messages.packets.fullest(link), 1_KiB * (nodes - 1)) << "seed " << seed;
    }
    EXPECT_EQ(carried, over_all_hops) << "seed " << seed;
  }
}

TEST(Network, DistancesOnATorusAreTheSumsOfThoseRoundItsAxes) {
  const hal::Torus torus{{3, 4, 5}, {true, true, false}};
  const Network network = network_of(torus, kWire);
  for (Network::Node from = 0; from < torus.count(); ++from) {
    for (Network::Node to = 0; to < torus.count(); ++to) {
      unsigned hops = 0;
      for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
        const std::uint32_t here = torus.coordinates(from).at[axis];
        const std::uint32_t there = torus.coordinates(to).at[axis];
        const std::uint32_t apart = std::max(here, there) - std::min(here, there);
        hops += torus.wraps[axis] ? std::min(apart, torus.size[axis] - apart) : apart;
      }
      ASSERT_EQ(network.hops(from, to), hops) << from << " to " << to;
    }
  }
}

TEST(Network, NoRoutePassesThroughANodeThatDoesNotForward) {
  Network network = network_of({{4, 1, 1}}, kWire);
  const Network::Node leaf = network.add_node("leaf", false);
  const Network::Node beyond = network.add_node("beyond");
  network.add_link(0, leaf, kWire, "test");
  network.add_link(leaf, 3, kWire, "test");
  network.add_link(leaf, beyond, kWire, "test");
  EXPECT_EQ(network.carry(0, 3, 1000_B, {}), 1300_cycles);
  EXPECT_EQ(network.hops(leaf, 2), 2U);
  EXPECT_EQ(network.hops(0, beyond), Network::kNoRoute);
  EXPECT_THROW(network.carry(0, beyond, 1_B, {}), std::logic_error);
}

}  // namespace
}  // namespace systole::network_traffic
