#include <deque>
#include <systole/common/cycle_clock.hpp>

#include "models/bench.hpp"

namespace systole {
namespace {

using bench::ns;
using testing::ElementsAre;
using testing::HasSubstr;

/// Steps through 94,000 cycles at 940 MHz, which are 100 us. Periods of 1064 ps would end 16 ns late.
void expect_no_drift(CycleClock& clock) {
  std::uint64_t calls = 0;
  Alarm alarm(clock, [&](Cycles now) {
    ASSERT_EQ(now, Cycles{calls++});
    if (now < 94'000_cycles) {
      alarm.wake_at(now + 1_cycles);
    }
  });
  sc_core::sc_spawn([&] { alarm.wake_now(); });
  sc_core::sc_start();
  EXPECT_EQ(calls, 94'001);
  EXPECT_EQ(sc_core::sc_time_stamp(), ns(100'000));
}

TEST(CycleClock, DoesNotDriftAtTheDefaultResolution) {
  CycleClock clock("clock", 940_MHz);
  expect_no_drift(clock);
}

TEST(CycleClock, DoesNotDriftAtOneFemtosecond) {
  sc_core::sc_set_time_resolution(1, sc_core::SC_FS);
  CycleClock clock("clock", 940_MHz);
  expect_no_drift(clock);
}

TEST(CycleClock, LetsTheHostSetTenPicosecondsAfterItIsBuilt) {
  CycleClock clock("clock", 940_MHz);
  sc_core::sc_set_time_resolution(10, sc_core::SC_PS);
  expect_no_drift(clock);
}

TEST(CycleClock, RefusesAPeriodUnderTheResolution) {
  sc_core::sc_set_time_resolution(1, sc_core::SC_NS);
  const CycleClock clock("clock", 2_GHz);
  EXPECT_THAT([] { sc_core::sc_start(); },
              testing::ThrowsMessage<std::exception>(HasSubstr("shorter than SystemC's time resolution, 1 ns")));
}

TEST(CycleClock, ATimeBetweenEdgesBelongsToTheNextCycle) {
  const CycleClock clock("clock", 940_MHz);
  EXPECT_EQ(clock.now(ns(1.063)), 1_cycles);
  EXPECT_EQ(clock.now(ns(1.064)), 2_cycles);
  EXPECT_EQ(clock.until(47_cycles), ns(50));
}

TEST(CycleClock, TiesGoInTheOrderOfBuilding) {
  CycleClock clock("clock", 1_GHz);
  std::vector<int> order;
  std::deque<Alarm> alarms;
  for (int i = 0; i < 4; ++i) {
    alarms.emplace_back(clock, [&order, i](Cycles) { order.push_back(i); });
  }
  for (const std::size_t i : {2U, 0U, 3U, 1U}) {
    sc_core::sc_spawn([&alarms, i] { alarms[i].wake_at(5_cycles); });
  }
  sc_core::sc_start();
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3));
}

TEST(CycleClock, AnAlarmRingsOnceAtItsEarliestCycleAndACancelledOneTakesNoTime) {
  CycleClock clock("clock", 1_GHz);
  std::vector<std::uint64_t> rung;
  Alarm kept(clock, [&](Cycles now) { rung.push_back(now.count()); });
  Alarm cancelled(clock, [&](Cycles now) { rung.push_back(now.count()); });
  sc_core::sc_spawn([&] {
    for (const Cycles cycle : {9_cycles, 4_cycles, 7_cycles}) {
      kept.wake_at(cycle);
    }
    cancelled.wake_at(50_cycles);
    sc_core::wait(ns(6));
    cancelled.cancel();
  });
  sc_core::sc_start();
  EXPECT_THAT(rung, ElementsAre(4));
  EXPECT_EQ(sc_core::sc_time_stamp(), ns(6));
}

TEST(CycleClock, OnceHaltedWakesNoOne) {
  CycleClock clock("clock", 1_GHz);
  Alarm alarm(clock, [&](Cycles now) {
    alarm.wake_at(now + 1_cycles);
    if (now == 3_cycles) {
      clock.halt();
    }
  });
  sc_core::sc_spawn([&] { alarm.wake_now(); });
  sc_core::sc_start();
  EXPECT_EQ(sc_core::sc_time_stamp(), ns(3));
}

TEST(CycleClock, AUnitRefusesASharedClockOfAnotherFrequency) {
  const auto clock = std::make_shared<CycleClock>("clock", 940_MHz);
  EXPECT_THROW(Sram("sram", {.clock = 1_GHz}, clock), InputError);
}

}  // namespace
}  // namespace systole
