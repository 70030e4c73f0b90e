#include <gmock/gmock.h>

#include <systole/common/probe.hpp>

namespace systole {
namespace {

struct Listener : ProbeListener {
  MOCK_METHOD(void, on_value, (std::uint32_t, Cycles, std::uint64_t), (override));
  MOCK_METHOD(void, on_span, (std::uint32_t, Cycles, Cycles), (override));
};

TEST(Probe, TellsEachListenerWithItsOwnTag) {
  ProbeSet probes("unit");
  Probe& probe = probes.declare({"first"});
  for (int i = 0; i < 100; ++i) {
    probes.declare({"later"});
  }
  EXPECT_FALSE(probe.watched());
  testing::StrictMock<Listener> listener;
  for (const std::uint32_t tag : {3U, 8U}) {
    probes.begin()->listen(listener, tag);
    EXPECT_CALL(listener, on_value(tag, 5_cycles, 42));
    EXPECT_CALL(listener, on_span(tag, 6_cycles, 9_cycles));
  }
  EXPECT_TRUE(probe.watched());
  probe.set(5_cycles, 42);
  probe.span(6_cycles, 9_cycles);
}

TEST(Probe, TheCyclesSeenSpanEveryListenersWindow) {
  ProbeSet probes("unit");
  EXPECT_FALSE(probes.seen().holds(0_cycles));
  probes.look_at({30_cycles, 40_cycles});
  probes.look_at({10_cycles, 20_cycles});
  EXPECT_FALSE(probes.seen().holds(9_cycles));
  EXPECT_TRUE(probes.seen().holds(10_cycles));
  EXPECT_TRUE(probes.seen().holds(39_cycles));
  EXPECT_FALSE(probes.seen().holds(40_cycles));
}

}  // namespace
}  // namespace systole
