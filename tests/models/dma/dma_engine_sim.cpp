#include <deque>
#include <systole/dma/dma_engine.hpp>

#include "models/bench.hpp"

// The queue, semaphores and reset are common to all units that take commands; the DMA engine stands for them here.
namespace systole {
namespace {

using namespace bench;
using hal::SemaphoreCount;
using testing::ElementsAre;
using testing::HasSubstr;
using Dma = Rig<DmaEngine>;

constexpr Address kFrom = kSram;
constexpr Address kTo = kSram + 0x1'0000;
constexpr SramConfig kNarrow{.read_width = 64_B, .write_width = 64_B};

/// Each run of the copy, one after another.
Data copied(const hal::DmaCommand& copy, const Data& source, std::size_t size) {
  Data result(size);
  for (std::uint64_t run = 0; run < copy.count[0] * copy.count[1] * copy.count[2]; ++run) {
    std::uint64_t from = 0;
    std::uint64_t to = 0;
    for (std::uint64_t d = 0, rest = run; d < 3; rest /= copy.count[d++]) {
      from += rest % copy.count[d] * copy.source_stride[d];
      to += rest % copy.count[d] * copy.destination_stride[d];
    }
    std::copy_n(&source[from], copy.width, &result[to]);
  }
  return result;
}

TEST(DmaEngine, CopiesFourDimensionsBetweenAnyMemoriesAtAnyChunkSize) {
  std::deque<Dma> rigs;
  for (const Bytes chunk : {8_B, 50_B, 200_B, 256_KiB}) {
    for (const auto& [from, to] : {std::pair{kFrom, kTo}, {kForeign, kTo}, {kFrom, kForeign}}) {
      Dma& rig = rigs.emplace_back(DmaConfig{.port = {.burst = 16_B, .outstanding = 3, .chunk = chunk}}, kNarrow);
      rig.foreign.waits = ns(7);
      const hal::DmaCommand copy{from, to, 13, {5, 3, 4}, {17, 100, 400}, {200, 13, 45}};
      rig.host.run([&rig, copy] {
        rig.host.poke(copy.source, pattern(2000));
        rig.queue.submit(copy);
        rig.queue.drain();
        EXPECT_EQ(rig.host.peek(copy.destination, 2000), copied(copy, pattern(2000), 2000));
        EXPECT_EQ(rig.counter("write_bytes"), 13 * 5 * 3 * 4);
      });
    }
  }
  sc_core::sc_start();
}

TEST(DmaEngine, StartupOverlapsTheCommandsBefore) {
  Dma rig({.startup = 100_cycles}, kNarrow);
  rig.simulate([&] {
    for (Address offset = 0; offset < 4000; offset += 1000) {
      rig.queue.submit({kFrom + offset, kTo + offset, 640});
    }
  });
  EXPECT_EQ(rig.spent(State::kStartup), 100);
  EXPECT_EQ(rig.now(), 100 + 4 * 10 + 10);
}

TEST(DmaEngine, ACopyWaitsForAnEarlierOneThatTouchesItsBytes) {
  std::deque<Dma> rigs;
  // Read after write, write after write, write after read.
  for (const auto& [from, to] : {std::pair{kTo, kTo + 1000}, {kFrom, kTo + 1}, {kFrom + 1000, kFrom}}) {
    Dma& rig = rigs.emplace_back(DmaConfig{.startup = 100_cycles}, kNarrow);
    const hal::DmaCommand second{from, to, 640};
    rig.host.run([&rig, second] {
      rig.host.poke(kFrom, pattern(640));
      rig.queue.submit({kFrom, kTo, 640});
      rig.queue.submit(second);
      rig.queue.drain();
      EXPECT_EQ(rig.host.peek(second.destination, 640), second.destination == kFrom ? Data(640) : pattern(640));
      EXPECT_EQ(rig.now(), 2 * (100 + 10 + 10));
      EXPECT_EQ(rig.spent(State::kHazard), 10);
    });
  }
  sc_core::sc_start();
}

TEST(DmaEngine, TimingOnlyTakesTheSameCyclesAndMovesNothing) {
  Dma rig({.port = {.chunk = 640_B}, .values = false}, kNarrow);
  rig.simulate([&] {
    rig.host.poke(kFrom, pattern(6400));
    rig.queue.submit({kFrom, kTo, 6400});
  });
  EXPECT_EQ(rig.now(), 100 + 10);
  EXPECT_EQ(rig.host.peek(kTo, 6400), Data(6400));
}

TEST(DmaEngine, BadCommandsAreFaultsThatSayWhatIsWrongAndWhere) {
  struct Case {
    hal::DmaCommand copy;
    hal::Sync sync;
    const char* text;
  };
  const std::vector<Case> cases{
      {{kFrom, kTo, 0}, {}, "is empty"},
      {{kFrom, kTo, 8, {1, 0, 1}}, {}, "is empty"},
      {{kFrom, ~Address{3}, 8}, {}, "runs past the end of the address space"},
      {{kFrom, kFrom + 7, 8}, {}, "the source and the destination overlap at 0x20000007"},
      {{kFrom, kTo, 8, {2, 1, 1}, {8, 0, 0}, {4, 0, 0}}, {}, "overlaps itself"},
      {{0x40, kTo, 8}, {}, "read of 0x40 + 8 bytes: no one memory or register holds all of it"},
      {{kFrom, kForeign - 4, 8}, {}, "write of 0x200ffffc + 8 bytes: no one memory"},
      {{kFrom, kForeign, 512}, {}, "write of 0x20100100 + 256 bytes: the target answered with an error"},
      {{kFrom, kUnit, 8}, {}, "write of 0x10000000 + 8 bytes: the target does not allow that"},
      {{kFrom, kTo, 8}, {.wait = {SemaphoreCount::of(32, 1)}}, "it names semaphore 32, but the unit has 32"},
      {{kFrom, kTo, 8}, {.signal = {SemaphoreCount::of(1U << 16U, 1)}}, "it names semaphore 65535"},
  };
  Dma rig;
  rig.foreign.failing = {300, 1_B};
  rig.simulate([&] {
    for (std::uint32_t i = 0; i < cases.size(); ++i) {
      rig.queue.submit(cases[i].copy, cases[i].sync, {0, 70 + i});
      rig.queue.drain();
      ASSERT_THAT(rig.fault(), HasSubstr(cases[i].text));
      EXPECT_THAT(rig.fault(), testing::StartsWith("command " + std::to_string(i) + ": "));
      EXPECT_EQ(rig.unit.fault()->site.line, 70 + i);
      EXPECT_NE(rig.queue.read(hal::unit::kStatus) & hal::unit::kFault, 0);
      rig.pulse_reset();
    }
  });
}

TEST(CommandQueue, TheDriverSleepsUntilThereIsRoom) {
  Dma rig({.startup = 100_cycles, .queue_depth = 2});
  rig.simulate([&] {
    for (Address i = 0; i < 5; ++i) {
      rig.queue.submit({kFrom, kTo + 8 * i, 8});
      EXPECT_EQ(rig.now(), i / 2 * 100);
    }
  });
  EXPECT_EQ(rig.queue.read(hal::queue::kCompleted), 5);
}

TEST(CommandQueue, SubmittingToAFullQueueIsAFault) {
  Dma rig({.startup = 100_cycles, .queue_depth = 1});
  int faults = 0;
  rig.unit.on_fault([&] { ++faults; });
  rig.simulate([&] {
    rig.queue.submit({kFrom, kTo, 8});
    sc_core::wait(ns(10));
    rig.host.write(hal::queue::kSubmit.at(kUnit), 1);
  });
  EXPECT_THAT(rig.fault(), HasSubstr("command 1: the queue already holds its 1 commands"));
  EXPECT_EQ(faults, 1);
  EXPECT_EQ(rig.now(), 10);
}

TEST(CommandQueue, ACommandStartsAtItsAnnotatedTime) {
  Dma rig({.startup = 5_cycles});
  rig.host.ahead = ns(40.5);
  rig.simulate([&] { rig.queue.submit({kFrom, kTo, 8}); });
  EXPECT_EQ(rig.spent(State::kIdle), 41);
  EXPECT_EQ(rig.now(), 41 + 5);
}

TEST(CommandQueue, ResetInMidCommandLeavesTheUnitCleanAndUsable) {
  Dma rig;
  rig.foreign.waits = ns(100);
  rig.foreign.bytes = pattern(8192);
  rig.simulate([&] {
    rig.queue.submit({kForeign, kTo, 8192}, {.signal = {SemaphoreCount::of(0, 1)}});
    sc_core::wait(ns(50));
    rig.pulse_reset();
    EXPECT_EQ(rig.queue.read(hal::unit::kStatus), hal::unit::kIdle | hal::unit::kRoom);
    rig.queue.submit({kForeign + 4096, kFrom, 4096});
  });
  // The 16 abandoned bursts keep the port's 16 places until cycle 100.
  EXPECT_EQ(rig.now(), 200);
  EXPECT_EQ(rig.host.peek(kFrom, 4096), rig.host.peek(kForeign + 4096, 4096));
  EXPECT_EQ(rig.host.peek(kTo, 8192), Data(8192));
  EXPECT_EQ(rig.semaphores.value(0), 0);
  EXPECT_EQ(rig.queue.read(hal::queue::kCompleted), 1);
}

TEST(Semaphores, ACommandWaitsForAllItsGoalsAndSignalsWhenItEnds) {
  Dma rig({.startup = 7_cycles});
  rig.simulate([&] {
    rig.queue.submit({kFrom, kTo, 8}, {.wait = {SemaphoreCount::of(1, 3), SemaphoreCount::of(2, 1)},
                                       .signal = {SemaphoreCount::of(5, 4), SemaphoreCount::of(6, 1)}});
    for (const SemaphoreCount amount : {SemaphoreCount::of(1, 2), SemaphoreCount::of(1, 1), SemaphoreCount::of(2, 9)}) {
      sc_core::wait(ns(10));
      rig.sync.signal(amount);
    }
    rig.sync.wait(SemaphoreCount::of(5, 4));
    EXPECT_EQ(rig.now(), 37);
  });
  EXPECT_EQ(rig.semaphores.value(6), 1);
  // Busy, idle, semaphore, startup, hazard, fault.
  EXPECT_THAT(rig.host.peek<std::uint64_t>(hal::unit::kCycles.at(kUnit), 16), ElementsAre(0, 0, 30, 7, 0, 0));
}

TEST(Semaphores, ACommandThatWaitsForEverSaysForWhat) {
  Dma rig;
  rig.simulate([&] {
    rig.sync.signal(SemaphoreCount::of(4, 1));
    rig.queue.submit({kFrom, kTo, 8}, {.wait = {SemaphoreCount::of(4, 2)}});
  });
  EXPECT_EQ(rig.unit.unfinished().value_or(Diagnosis{}).text,
            "command 0 waits for semaphore 4 to reach 2; it stands at 1");
}

TEST(Semaphores, ASignalCountsFromItsAnnotatedTime) {
  Dma rig;
  rig.simulate([&] {
    for (const int ahead : {90, 25}) {
      rig.host.ahead = ns(ahead);
      rig.sync.signal(SemaphoreCount::of(0, 1));
    }
    rig.host.ahead = {};
    rig.sync.wait(SemaphoreCount::of(0, 1));
    EXPECT_EQ(rig.now(), 25);
    rig.sync.wait(SemaphoreCount::of(0, 2));
    EXPECT_EQ(rig.now(), 90);
  });
  EXPECT_FALSE(rig.host.semaphore_irq.read());
}

TEST(Semaphores, NamingOneThatIsNotThereIsAFault) {
  Dma rig;
  rig.simulate([&] { rig.sync.signal(SemaphoreCount::of(32, 1)); });
  EXPECT_EQ(rig.semaphores.fault().value_or(Diagnosis{}).text, "a register write names semaphore 32, but there are 32");
}

TEST(Semaphores, ResetHoldsThemAtZeroAndDropsPostedSignals) {
  Dma rig;
  rig.simulate([&] {
    rig.sync.signal(SemaphoreCount::of(0, 1));
    rig.host.ahead = ns(100);
    rig.sync.signal(SemaphoreCount::of(0, 2));
    rig.host.ahead = {};
    rig.reset.write(true);
    sc_core::wait(ns(1));
    rig.sync.signal(SemaphoreCount::of(0, 4));
    rig.pulse_reset();
    rig.sync.signal(SemaphoreCount::of(0, 8));
  });
  EXPECT_EQ(rig.semaphores.value(0), 8);
  EXPECT_EQ(rig.now(), 2);
}

TEST(DmaEngine, WorksWithItsOwnClockAndNoOptionalPortBound) {
  Host host;
  ForeignMemory memory;
  DmaEngine engine("dma", {.clock = 940_MHz, .startup = 940_cycles});
  host.socket.bind(engine.registers);
  engine.memory.bind(memory.socket);
  memory.bytes = {1, 2, 0, 0};
  host.run([&] { hal::DmaDriver<Host::Bus>({&host}, 0).submit({0, 2, 2}); });
  sc_core::sc_start();
  EXPECT_THAT(memory.bytes, ElementsAre(1, 2, 1, 2));
  EXPECT_EQ(sc_core::sc_time_stamp(), ns(1000));
}

TEST(DmaEngine, RefusesBadConfigs) {
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.clock = {}; }), HasSubstr("the clock must"));
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.startup = Cycles::max(); }), HasSubstr("startup must"));
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.queue_depth = 0; }), HasSubstr("queue_depth must"));
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.port.burst = {}; }), HasSubstr("burst must"));
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.port.outstanding = 0; }), HasSubstr("outstanding must"));
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.port.chunk = 7_B; }), HasSubstr("chunk must"));
  EXPECT_THAT(refusal<DmaEngine>([](auto& c) { c.port.bandwidth = Bandwidth{}; }), HasSubstr("bandwidth must"));
  EXPECT_THAT(refusal<SemaphoreBlock>([](auto& c) { c.count = 4097; }), HasSubstr("count must"));
}

}  // namespace
}  // namespace systole
