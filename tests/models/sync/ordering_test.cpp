#include <gtest/gtest.h>

#include <systole/sync/ordering.hpp>

namespace systole {
namespace {

constexpr auto kAt = hal::SemaphoreCount::of;
constexpr std::size_t kFirst = 1;
constexpr std::size_t kSecond = 2;
constexpr std::size_t kWaiter = 3;

void run(Ordering& ordering, std::size_t unit) {
  ordering.started(unit);
  ordering.finished(unit);
}

TEST(Ordering, AWaitOrdersOnlyTheSignalsItCounts) {
  Ordering ordering(3);
  for (int i = 0; i < 3; ++i) {
    ordering.submitted(kFirst, {.signal = {kAt(0, 1)}});
    run(ordering, kFirst);
  }
  ordering.submitted(kWaiter, {.wait = {kAt(0, 2)}});
  ordering.started(kWaiter);
  EXPECT_EQ(ordering.known_to(kWaiter).of(kFirst), 2);
}

TEST(Ordering, AWaitThatEitherOfTwoUnitsCouldEndOrdersNeither) {
  Ordering ordering(3);
  ordering.submitted(kFirst, {.signal = {kAt(0, 1)}});
  ordering.submitted(kSecond, {.signal = {kAt(0, 1)}});
  ordering.submitted(kWaiter, {.wait = {kAt(0, 1)}});
  ordering.submitted(kWaiter, {.wait = {kAt(0, 2)}});
  run(ordering, kFirst);
  ordering.started(kWaiter);
  EXPECT_EQ(ordering.known_to(kWaiter).of(kFirst), 0);
  run(ordering, kSecond);
  ordering.started(kWaiter);
  EXPECT_EQ(ordering.known_to(kWaiter).of(kFirst), 1);
  EXPECT_EQ(ordering.known_to(kWaiter).of(kSecond), 1);
}

TEST(Ordering, ASignalThatMustFollowTheWaiterCannotEndItsWait) {
  Ordering ordering(3);
  ordering.submitted(kFirst, {.signal = {kAt(0, 1)}});
  ordering.submitted(kWaiter, {.wait = {kAt(0, 1)}, .signal = {kAt(1, 1)}});
  ordering.submitted(kSecond, {.wait = {kAt(1, 1)}, .signal = {kAt(0, 1)}});
  run(ordering, kFirst);
  run(ordering, kWaiter);
  ordering.started(kSecond);
  EXPECT_EQ(ordering.known_to(kSecond).of(kFirst), 1);
}

TEST(Ordering, TheCpuPassesOnWhatItHasWaitedFor) {
  Ordering ordering(3);
  ordering.submitted(kFirst, {.signal = {kAt(0, 1)}});
  ordering.submitted(kSecond, {});
  run(ordering, kFirst);
  run(ordering, kSecond);
  ordering.submitted(kWaiter, {});
  ordering.cpu_waited_for(kAt(0, 1));
  ordering.cpu_polled(kSecond);
  ordering.submitted(kWaiter, {});
  run(ordering, kWaiter);
  EXPECT_EQ(ordering.known_to(kWaiter).of(kFirst) + ordering.known_to(kWaiter).of(kSecond), 0);
  run(ordering, kWaiter);
  EXPECT_EQ(ordering.known_to(kWaiter).of(kFirst) + ordering.known_to(kWaiter).of(kSecond), 2);
}

TEST(Ordering, TheCpusStoresAfterASubmitNeedASignal) {
  Ordering ordering(3);
  ordering.submitted(kWaiter, {});
  ordering.submitted(kWaiter, {.wait = {kAt(0, 1)}});
  const std::uint64_t store = ordering.step_of(Ordering::kCpu);
  ordering.cpu_signalled(kAt(0, 1));
  run(ordering, kWaiter);
  EXPECT_LE(ordering.known_to(kWaiter).of(Ordering::kCpu), store);
  run(ordering, kWaiter);
  EXPECT_GT(ordering.known_to(kWaiter).of(Ordering::kCpu), store);
}

}  // namespace
}  // namespace systole
