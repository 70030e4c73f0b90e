#include <systole/dma/dma_engine.hpp>
#include <systole/dram/dram.hpp>

#include "models/bench.hpp"

// Register banks, memories and the router, as an initiator sees them.
namespace systole {
namespace {

using namespace bench;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr Address kTop = ~Address{0};

/// Two stored registers at 0, a constant at 16, an action at 24, a hole at 32 and a stored register that acts at 40.
struct Registers : sc_core::sc_module {
  explicit Registers(const sc_core::sc_module_name& name = "registers") : sc_module(name) {
    const auto note = [this](std::uint64_t value, Cycles at) { acted.emplace_back(value, at.count()); };
    bank.action({"go", 24, hal::Access::kWrite, ""}, note);
    bank.stored({"pair", 0, hal::Access::kReadWrite, "", 2}, pair);
    bank.stored({"mode", 40, hal::Access::kReadWrite, ""}, {&mode, 1}, note);
    bank.constant({"id", 16, hal::Access::kRead, ""}, 0x0807'0605'0403'0201);
  }

  CycleClock clock{"clock", 1_GHz};
  RegisterBank bank{clock};
  TargetSocket socket{"socket", bank};
  std::array<std::uint64_t, 2> pair{};
  std::uint64_t mode = 0;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> acted;
};

template <class Target>
struct Direct {
  template <class... Arguments>
  explicit Direct(const Arguments&... arguments) : target(unique("target"), arguments...) {
    host.socket.bind(target.socket);
  }

  void simulate(std::function<void()> script) {
    host.run(std::move(script));
    sc_core::sc_start();
  }

  /// The cycle in which a request made in cycle `at` is answered.
  double answer(double at, Direction direction, std::size_t size, Address address = 0) {
    host.ahead = ns(at);
    EXPECT_EQ(host.send(Request(direction, address, Data(size))), tlm::TLM_OK_RESPONSE);
    return host.delay / ns(1);
  }

  Host host;
  Target target;
};

TEST(RegisterBank, AnAccessMayStraddleRegistersAndSkipBytes) {
  Direct<Registers> d;
  d.simulate([&] {
    EXPECT_EQ(d.host.send(write_of(6, {1, 2, 3, 4, 5}).enable({0xff, 0})), tlm::TLM_OK_RESPONSE);
    EXPECT_THAT(d.target.pair, ElementsAre(0x0001'0000'0000'0000, 0x05'0003));
    // The disabled bytes fall in a register that cannot be read.
    Request request = read_of(22, 4);
    EXPECT_EQ(d.host.send(request.enable({0xff, 0xff, 0, 0})), tlm::TLM_OK_RESPONSE);
    EXPECT_THAT(request.data, ElementsAre(7, 8, 0xee, 0xee));
  });
}

TEST(RegisterBank, ARefusedAccessHasNoEffect) {
  Direct<Registers> d;
  d.simulate([&] {
    EXPECT_EQ(d.host.send(write_of(8, Data(16, 1))), tlm::TLM_COMMAND_ERROR_RESPONSE);
    EXPECT_EQ(d.host.send(write_of(24, Data(9, 1))), tlm::TLM_ADDRESS_ERROR_RESPONSE);
    EXPECT_EQ(d.host.send(write_of(kTop - 3, Data(12, 1))), tlm::TLM_ADDRESS_ERROR_RESPONSE);
    EXPECT_EQ(d.host.send(write_of(0, Data(8, 1)).stream(4)), tlm::TLM_BURST_ERROR_RESPONSE);
    EXPECT_EQ(d.host.send(write_of(0, {})), tlm::TLM_BURST_ERROR_RESPONSE);
    Request request = read_of(16, 16);
    EXPECT_EQ(d.host.send(request), tlm::TLM_COMMAND_ERROR_RESPONSE);
    EXPECT_EQ(request.data, Data(16, 0xee));
  });
  EXPECT_THAT(d.target.pair, ElementsAre(0, 0));
  EXPECT_THAT(d.target.acted, IsEmpty());
}

TEST(RegisterBank, AnActionFiresOnItsLowHalfAtTheAnnotatedTime) {
  Direct<Registers> d;
  d.simulate([&] {
    d.host.send(write_of(28, {2, 0, 0, 0}));
    d.host.ahead = ns(11.5);
    d.host.send(write_of(24, {1, 0, 0, 0}));
    EXPECT_EQ(d.host.delay, ns(11.5));
    d.host.send(write_of(24, {3, 0, 0, 0}));
  });
  EXPECT_THAT(d.target.acted, ElementsAre(Pair(0x2'0000'0001, 12), Pair(3, 12)));
}

TEST(RegisterBank, DebugTransportWorksBeforeSimulationAndStopsShortOfSideEffects) {
  Direct<Registers> d;
  EXPECT_EQ(d.host.poke(14, Data{9, 9, 9}), 2);
  EXPECT_THAT(d.host.peek(13, 64), ElementsAre(0, 9, 9, 1, 2, 3, 4, 5, 6, 7, 8));
  for (const Address address : {Address{24}, Address{33}, Address{40}, kTop}) {
    EXPECT_EQ(d.host.poke(address, Data(8, 1)), 0);
  }
  EXPECT_THAT(d.target.acted, IsEmpty());
}

TEST(Memory, HonoursByteEnablesAndStreaming) {
  Direct<Sram> d(SramConfig{.size = 64_B});
  d.simulate([&] {
    d.host.send(write_of(0, {1, 2, 3, 4, 5}).enable({0xff, 0}));
    EXPECT_THAT(d.host.peek(0, 6), ElementsAre(1, 0, 3, 0, 5, 0));
    EXPECT_EQ(d.host.send(write_of(62, {1, 2, 3, 4, 5}).stream(2)), tlm::TLM_OK_RESPONSE);
    Request request = read_of(62, 6);
    d.host.send(request.stream(2).enable({0xff, 0xff, 0}));
    EXPECT_THAT(request.data, ElementsAre(5, 4, 0xee, 4, 5, 0xee));
  });
}

TEST(Memory, ARefusedAccessHasNoEffect) {
  Direct<Sram> d(SramConfig{.size = 64_B, .latency = 3_cycles});
  d.simulate([&] {
    for (const Address address : {Address{57}, Address{64}, kTop - 3}) {
      EXPECT_EQ(d.host.send(write_of(address, Data(8, 1))), tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    EXPECT_EQ(d.host.send(write_of(0, {})), tlm::TLM_BURST_ERROR_RESPONSE);
    Request request = write_of(0, {1});
    request.enable({0xff}).set_byte_enable_length(0);
    EXPECT_EQ(d.host.send(request), tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    request.set_byte_enable_ptr(nullptr);
    request.set_command(tlm::TLM_IGNORE_COMMAND);
    EXPECT_EQ(d.host.send(request), tlm::TLM_OK_RESPONSE);
  });
  EXPECT_EQ(d.host.peek(0, 100), Data(64));
  EXPECT_EQ(d.target.last_active(), 0_cycles);
}

TEST(Memory, ServesANonBlockingInitiator) {
  struct Initiator : sc_core::sc_module {
    explicit Initiator(const sc_core::sc_module_name& name) : sc_module(name) {
      socket.register_nb_transport_bw(this, &Initiator::answer);
    }
    tlm::tlm_sync_enum answer(tlm::tlm_generic_payload& /*payload*/, tlm::tlm_phase& phase, sc_core::sc_time& delay) {
      if (phase != tlm::BEGIN_RESP) {
        return tlm::TLM_ACCEPTED;
      }
      answered = sc_core::sc_time_stamp() + delay;
      return tlm::TLM_COMPLETED;
    }
    tlm_utils::simple_initiator_socket<Initiator> socket{"socket"};
    sc_core::sc_time answered;
  } initiator("initiator");
  Sram sram("sram", {.read_width = 2_B, .latency = 10_cycles});
  initiator.socket.bind(sram.socket);
  Request request = read_of(0, 8);
  sc_core::sc_spawn([&] {
    tlm::tlm_phase phase = tlm::BEGIN_REQ;
    sc_core::sc_time delay = ns(3);
    initiator.socket->nb_transport_fw(request, phase, delay);
  });
  sc_core::sc_start();
  EXPECT_TRUE(request.is_response_ok());
  EXPECT_EQ(request.data, Data(8));
  EXPECT_EQ(initiator.answered, ns(3 + 4 + 10));
}

TEST(Sram, LaterRequestsFillTheGapsThatEarlierOnesLeave) {
  Direct<Sram> d(SramConfig{.read_width = 8_B, .write_width = 4_B, .latency = 2_cycles});
  d.simulate([&] {
    EXPECT_EQ(d.answer(10, Direction::kRead, 80), 20 + 2);
    EXPECT_EQ(d.answer(0, Direction::kRead, 36), 5 + 2);
    EXPECT_EQ(d.answer(0, Direction::kRead, 4), 5 + 2);
    EXPECT_EQ(d.answer(0, Direction::kRead, 64), 23 + 2);
    EXPECT_EQ(d.answer(0, Direction::kWrite, 40), 10 + 2);
  });
  const UnitRecord record = d.target.record(46_cycles);
  EXPECT_EQ(record.cycles_in(State::kBusy), 25_cycles);
  EXPECT_EQ(record.cycles_in(State::kIdle), 21_cycles);
  EXPECT_EQ(record.counter("read_bytes"), 184);
  EXPECT_DOUBLE_EQ(record.load, 0.5);
}

TEST(Dram, AnswersWhenItsTimingSaysAndWorksOnAfterAPostedWrite) {
  Direct<Dram> d(Dram::Config{.clock = 500_MHz});
  d.simulate([&] {
    // Controller, activate, column and a burst of 1.25 ns make 129.25 ns; the bus's next edge is at 130.
    EXPECT_EQ(d.answer(1000, Direction::kRead, 64), 1000 + 130);
    const double accepted = d.answer(2000, Direction::kWrite, 2048, 15ULL << 30U);
    EXPECT_LT(accepted, 2000 + 32 * 1.25);
    EXPECT_GE(2 * d.target.last_active().real(), 2000 + 14 + 32 * 1.25);
  });
  EXPECT_EQ(d.target.record(2000_cycles).counter("activates"), 2);
}

TEST(Dram, WithoutRefreshItsLoadIsTheBusTime) {
  Direct<Dram> d(Dram::Config{.device = {.bandwidth = 1024_GBps, .t_rfc = 0_ps, .t_refi = 0_ps}});
  d.simulate([&] { d.answer(0, Direction::kRead, 102'400); });
  EXPECT_DOUBLE_EQ(d.target.record(1000_cycles).load, 0.1);
}

/// 4 KiB of an SRAM at 0x1000 and a foreign memory above it. `shifted` sees address 0x1800 as 0.
struct Routed {
  Routed() {
    host.socket.bind(router.input(0));
    shifted.socket.bind(router.input(1));
    router.output(0).bind(foreign.socket);
    router.output(1).bind(sram.socket);
  }

  Host host;
  Host shifted;
  Router router{"router", {.inputs = {0, 0x1800}, .outputs = {{0x2000, 4_KiB}, {0x1000, 4_KiB}}, .latency = 4_cycles}};
  Sram sram{"sram", {.latency = 3_cycles}};
  ForeignMemory foreign;
};

TEST(Router, TranslatesAddressesAndAddsItsLatency) {
  Routed r;
  r.foreign.waits = ns(10);
  r.foreign.annotates = ns(5);
  r.shifted.run([&] {
    r.shifted.ahead = ns(100);
    r.shifted.write(8, 42);
    EXPECT_EQ(r.shifted.delay, ns(100 + 3 + 4));
    EXPECT_EQ(r.host.read(0x1808), 42);
    r.host.write(0x2010, 9);
    EXPECT_EQ(sc_core::sc_time_stamp() + r.host.delay, ns(10 + 5 + 4));
  });
  sc_core::sc_start();
  EXPECT_EQ(r.foreign.bytes[0x10], 9);
}

TEST(Router, RefusesWhatNoOneWindowHolds) {
  Routed r;
  r.host.run([&] {
    for (const Address address : {Address{0xfff}, Address{0x1ff9}, Address{0x3000}, kTop - 3}) {
      EXPECT_EQ(r.host.send(write_of(address, Data(8, 1))), tlm::TLM_ADDRESS_ERROR_RESPONSE);
    }
    EXPECT_EQ(r.shifted.send(write_of(kTop - 0x7ff, Data(8, 1))), tlm::TLM_ADDRESS_ERROR_RESPONSE);
  });
  sc_core::sc_start();
  EXPECT_EQ(r.host.peek(0x1000, 0x2000), Data(0x1000));
  EXPECT_THAT(r.foreign.bursts, IsEmpty());
}

TEST(Router, ClipsDmiToTheWindowAndPassesInvalidationsBack) {
  Routed r;
  tlm::tlm_dmi dmi;
  const auto granted = [&](Host& host, Address address) {
    Request request = read_of(address, 1);
    dmi.init();
    return host.socket->get_direct_mem_ptr(request, dmi);
  };
  const auto range = [&] { return std::pair<Address, Address>(dmi.get_start_address(), dmi.get_end_address()); };
  r.host.run([&] {
    EXPECT_FALSE(granted(r.host, 0x1234));
    EXPECT_THAT(range(), Pair(0x1000, 0x1fff));
    r.sram.allow_dmi(true);
    ASSERT_TRUE(granted(r.host, 0x1234));
    EXPECT_THAT(range(), Pair(0x1000, 0x1fff));
    EXPECT_EQ(dmi.get_read_latency(), ns(3 + 4));
    dmi.get_dmi_ptr()[0x801] = 77;
    ASSERT_TRUE(granted(r.shifted, 5));
    EXPECT_THAT(range(), Pair(0, 0x7ff));
    EXPECT_EQ(dmi.get_dmi_ptr()[1], 77);
    EXPECT_EQ(r.host.read(0x1801), 77);
    EXPECT_FALSE(granted(r.host, 0x5000));
    r.sram.allow_dmi(false);
  });
  sc_core::sc_start();
  EXPECT_THAT(r.host.invalidated, ElementsAre(Pair(0x1000, 0x1fff)));
  EXPECT_THAT(r.shifted.invalidated, ElementsAre(Pair(0, 0x7ff)));
}

TEST(Targets, AnIdleModelSchedulesNothing) {
  Rig<DmaEngine> rig;
  sc_core::sc_start(ns(1));
  EXPECT_FALSE(sc_core::sc_pending_activity());
  EXPECT_EQ(rig.spent(State::kIdle), 1);
}

TEST(Targets, DebugTransportLeavesTheHostFreeToSetTheResolution) {
  Rig<DmaEngine> rig;
  EXPECT_EQ(rig.host.poke(kSram, Data{5}), 1);
  EXPECT_THAT(rig.host.peek<std::uint64_t>(hal::unit::kCycles.at(kUnit), 2), ElementsAre(0, 0));
  EXPECT_NO_THROW(sc_core::sc_set_time_resolution(1, sc_core::SC_FS));
}

TEST(Targets, RefuseBadConfigs) {
  EXPECT_THAT(refusal<Sram>([](auto& c) { c.size = {}; }), HasSubstr("size must"));
  EXPECT_THAT(refusal<Sram>([](auto& c) { c.write_width = 0_B; }), HasSubstr("a width must"));
  EXPECT_THAT(refusal<Sram>([](auto& c) { c.latency = Cycles::max(); }), HasSubstr("latency must"));
  EXPECT_THAT(refusal<Dram>([](auto& c) { c.device.channels = 0; }), HasSubstr("channels"));
  EXPECT_THAT(refusal<Router>([](auto& c) { c.latency = Cycles::max(); }), HasSubstr("latency must"));
  EXPECT_THAT(refusal<Router>([](auto& c) { c.outputs = {{8, 0_B}}; }), HasSubstr("0x8 is empty"));
  EXPECT_THAT(refusal<Router>([](auto& c) { c.outputs = {{kTop, 2_B}}; }), HasSubstr("runs past the end"));
  EXPECT_THAT(refusal<Router>([](auto& c) { c.outputs = {{8, 8_B}, {0, 9_B}}; }), HasSubstr("overlap at 0x8"));
}

}  // namespace
}  // namespace systole
