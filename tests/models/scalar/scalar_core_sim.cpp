#include <systole/scalar/scalar_core.hpp>

#include "assembler.hpp"
#include "models/bench.hpp"
#include "test_image.hpp"

namespace systole {
namespace {

using namespace assembler;
using namespace bench;
using hal::SemaphoreCount;
using testing::HasSubstr;

constexpr Word kExit = store(kDouble, kZero, kA0, hal::control::kExit.offset);
constexpr Word kEnableSoftware = addi(kA1, kZero, 8);
constexpr Word kEnableExternal = addi(kA1, kZero, -2048);
constexpr Word report(Word from) { return store(kDouble, from, kA0, hal::control::kArguments.offset); }

struct Core : Rig<ScalarCore> {
  /// The code starts in the firmware's second cycle, with the control registers' address in a0.
  explicit Core(std::vector<Word> code, const ScalarConfig& config = {}) : Rig(config) {
    unit.semaphore_irq(host.semaphore_irq);
    unit.unit_irqs(quiet_line);
    unit.unit_irqs(line);
    load_code(std::move(code));
  }

  void load_code(std::vector<Word> code) {
    code.insert(code.begin(), lui(kA0, kUnit >> 12U));
    unit.load_firmware(TestImage(code).load());
  }

  void start() { host.write(hal::control::kStart.at(kUnit), 1); }
  std::uint64_t reported() { return host.read(hal::control::kArguments.at(kUnit)); }

  void run_to_end() {
    simulate([this] {
      start();
      queue.drain();
    });
  }

  /// Raises the software interrupt in cycle 100. The core sees it a cycle later.
  void run_with_signal() {
    simulate([this] {
      host.write(hal::semaphores::kWatch.at(kSemaphores), SemaphoreCount::of(0, 1).word);
      start();
      sc_core::wait(ns(100));
      sync.signal(SemaphoreCount::of(0, 1));
      queue.drain();
    });
  }

  sc_core::sc_signal<bool> quiet_line{unique("line")};
  sc_core::sc_signal<bool> line{unique("line")};
};

TEST(ScalarCore, RunsAnInstructionEachCycleAfterItsLaunchDelay) {
  Core core({addi(kA1, kZero, 1000), addi(kA1, kA1, -1), bne(kA1, kZero, -4), kExit}, {.launch = 500_cycles});
  core.run_to_end();
  EXPECT_EQ(core.fault(), "");
  EXPECT_EQ(core.now(), 500 + 2002);
  EXPECT_EQ(core.spent(State::kStartup), 500);
  EXPECT_EQ(core.spent(State::kBusy), 2002);
  EXPECT_EQ(core.counter("instructions"), 2002);
}

TEST(ScalarCore, FirmwareReadsItsSurroundings) {
  Core core({load(kDouble, kA1, kA0, hal::control::kMxuCount.offset), csrr(kA2, kMhartid), add(kA1, kA1, kA2),
             report(kA1), kExit},
            {.surroundings = {.core_index = 3, .mxu_count = 40}});
  core.run_to_end();
  EXPECT_EQ(core.reported(), 43);
}

TEST(ScalarCore, AnExitStatusOtherThanZeroIsAFault) {
  Core core({addi(kA1, kZero, -3), store(kDouble, kA1, kA0, hal::control::kExit.offset)});
  core.run_to_end();
  EXPECT_EQ(core.fault(), "the firmware exited with status -3, at pc 0x10008");
}

TEST(ScalarCore, SleepingOnTheSoftwareLineIsASemaphoreStall) {
  Core core({kEnableSoftware, csrw(kMie, kA1), kWfi, kExit});
  core.run_with_signal();
  EXPECT_EQ(core.now(), 101);
  EXPECT_EQ(core.spent(State::kBusy), 4);
  EXPECT_EQ(core.spent(State::kSemaphore), 97);
}

TEST(ScalarCore, SleepingOnTheExternalLinesIsAQueueStall) {
  Core core({kEnableExternal, csrw(kMie, kA1), kWfi, kExit});
  core.simulate([&] {
    core.start();
    sc_core::wait(ns(100));
    EXPECT_EQ(core.unit.unfinished().value_or(Diagnosis{}).text, "waits for another unit at pc 0x10010");
    core.line.write(true);
    core.queue.drain();
  });
  EXPECT_EQ(core.now(), 101);
  EXPECT_EQ(core.spent(State::kQueue), 97);
}

TEST(ScalarCore, ALineThatHasFallenDoesNotEndAWait) {
  Core core(
      {kEnableExternal, csrw(kMie, kA1), addi(kA2, kZero, 20), addi(kA2, kA2, -1), bne(kA2, kZero, -4), kWfi, kExit},
      {.launch = 5_cycles});
  core.simulate([&] {
    core.start();
    core.line.write(true);
    sc_core::wait(ns(10));
    core.line.write(false);
    sc_core::wait(ns(90));
    core.line.write(true);
    core.queue.drain();
  });
  EXPECT_EQ(core.spent(State::kQueue), 101 - (5 + 45));
}

TEST(ScalarCore, AHandlerIsEnteredInTheCycleAfterItsLineRises) {
  Core core({auipc(kA2, 0), addi(kA2, kA2, 28), csrw(kMtvec, kA2), kEnableSoftware, csrw(kMie, kA1), csrsi(kMstatus, 8),
             jal(kZero, 0), csrr(kA3, kMcause), report(kA3), kExit});
  core.run_with_signal();
  EXPECT_EQ(core.reported(), (1ULL << 63U) + 3);
  EXPECT_EQ(core.now(), 101 + 1 + 2);
}

TEST(ScalarCore, PollingSeesALineInTheCycleAfterItRises) {
  Core core({csrr(kA1, kMip), branch(0, kA1, kZero, -4), kExit});
  core.run_with_signal();
  EXPECT_EQ(core.now(), 101 + 2);
}

TEST(ScalarCore, AnAccessThatNothingAnswersNamesTheAddressAndThePc) {
  Core core({lui(kA1, 0x50000), load(kWord, kA2, kA1, 4), kExit});
  core.run_to_end();
  EXPECT_EQ(core.fault(), "load from 0x50000004 which nothing answers, at pc 0x10008");
}

TEST(ScalarCore, ASlowMemoryStallsItForItsLatency) {
  Core core({lui(kA1, kForeign >> 12U), load(kHalf, kA2, kA1, 2), report(kA2), kExit});
  core.foreign.waits = ns(30);
  core.foreign.annotates = ns(20);
  core.foreign.bytes[2] = 0xfe;
  core.foreign.bytes[3] = 0xff;
  core.run_to_end();
  EXPECT_EQ(core.reported(), ~std::uint64_t{1});
  EXPECT_EQ(core.spent(State::kMemory), 50);
  EXPECT_EQ(core.now(), 50 + 4);
}

TEST(ScalarCore, CanBeEndedAndStartedInOneCycleWhileAnAccessIsOut) {
  Core core({lui(kA1, kForeign >> 12U), load(kWord, kA2, kA1), kExit});
  core.foreign.waits = ns(50);
  core.simulate([&] {
    core.start();
    sc_core::wait(ns(10));
    core.host.write(hal::control::kExit.at(kUnit), 0);
    core.start();
    core.queue.drain();
  });
  EXPECT_EQ(core.fault(), "");
  EXPECT_EQ(core.now(), 10 + 50 + 3);
}

TEST(ScalarCore, StartingItTwiceIsAFaultThatResetClears) {
  Core core({jal(kZero, 0)});
  core.simulate([&] {
    core.start();
    sc_core::wait(ns(10));
    core.start();
    EXPECT_EQ(core.fault(), "started while it was running");
    core.pulse_reset();
    core.load_code({kNop, kExit});
    core.start();
    core.queue.drain();
  });
  EXPECT_EQ(core.fault(), "");
  EXPECT_EQ(core.now(), 11 + 2);
}

TEST(ScalarCore, StartingItWithoutFirmwareIsAFault) {
  Rig<ScalarCore> rig;
  rig.simulate([&] { rig.host.write(hal::control::kStart.at(kUnit), 1); });
  EXPECT_EQ(rig.fault(), "started with no firmware loaded");
}

TEST(ScalarCore, RefusesBadConfigs) {
  EXPECT_THAT(refusal<ScalarCore>([](auto& c) { c.instruction_memory = 8_B; }), HasSubstr("instruction_memory must"));
  EXPECT_THAT(refusal<ScalarCore>([](auto& c) { c.data_memory = 1_GiB; }), HasSubstr("data_memory must"));
  EXPECT_THAT(refusal<ScalarCore>([](auto& c) { c.launch = Cycles::max(); }), HasSubstr("launch must"));
}

TEST(ScalarCore, RefusesFirmwareThatDoesNotFit) {
  ScalarCore core("core", {.instruction_memory = 1_KiB});
  EXPECT_THROW(core.load_firmware(TestImage(std::vector<Word>(257, kNop)).load()), InputError);
}

}  // namespace
}  // namespace systole
