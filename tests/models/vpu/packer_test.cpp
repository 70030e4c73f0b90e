#include <gmock/gmock.h>

#include <map>
#include <random>
#include <systole/vpu/packer.hpp>

#include "models/vpu/programs.hpp"

namespace systole::vpu {
namespace {

using namespace hal::vpu;
using programs::Masking;
using testing::HasSubstr;

template <class Words>
Code checked(const Words& words) {
  return std::get<Code>(check_code({words.data(), words.size()}, 128));
}

Trips all_trips(std::uint64_t count) {
  Trips trips;
  trips.fill(count);
  return trips;
}

/// Runs bundles a cycle at a time on registers that hold the names of values, and holds them to the unpacked code.
class Stepper {
 public:
  Stepper(const Code& code, const VpuConfig& config, const Schedule& schedule, const Trips& trips)
      : config_(config), schedule_(schedule), trips_(trips), file_(config.registers) {
    for (const Section& section : code.sections) {
      for (const Step& step : section.steps) {
        words_[step.word] = {&step, section.loop};
      }
    }
  }

  std::uint64_t run(std::uint64_t groups) {
    const std::uint64_t passes = ceil_div(groups, schedule_.jam);
    for (std::uint64_t pass = 0; pass < (schedule_.unrolled ? 1 : passes); ++pass) {
      for (const Stage& stage : schedule_.stages) {
        const std::uint64_t trips = stage.loop ? trips_[*stage.loop] : 1;
        run(stage, schedule_.unrolled ? passes : trips, pass);
      }
    }
    std::uint64_t expected = 0;
    for (const auto& [word, its] : words_) {
      expected += (its.loop ? trips_[*its.loop] : 1) * (its.step->transposed ? 2 : 1) * passes * schedule_.jam;
    }
    EXPECT_EQ(issued_.size(), expected);
    return now_;
  }

 private:
  /// Word, row group, column, and whether it has yet to be transposed.
  using Name = std::tuple<unsigned, std::uint64_t, std::uint64_t, bool>;

  struct Word {
    const Step* step;
    std::optional<unsigned> loop;
  };

  void run(const Stage& stage, std::uint64_t iterations, std::uint64_t pass) {
    std::multimap<std::uint64_t, std::pair<const Operation*, std::uint64_t>> waiting;
    for (std::uint64_t i = 0; i < iterations; ++i) {
      for (const Operation& operation : stage.operations) {
        waiting.insert({now_ + i * stage.interval + operation.time, {&operation, i}});
      }
    }
    while (!waiting.empty() || !landing_.empty()) {
      PerSlot<unsigned> used{};
      for (auto next = waiting.begin(); next != waiting.end() && next->first == now_; next = waiting.erase(next)) {
        const auto [operation, i] = next->second;
        const Slot slot = info_of(operation->op)->slot;
        ASSERT_LE(++used[index_of(slot)], slots_of(config_, slot).count);
        issue(*operation, i, (schedule_.unrolled ? i : pass) * schedule_.jam + operation->group,
              schedule_.unrolled ? operation->column : i);
      }
      ++now_;
      for (auto next = landing_.begin(); next != landing_.end() && next->first == now_; next = landing_.erase(next)) {
        *next->second.first = next->second.second;
      }
    }
  }

  Name& cell(Register which, std::uint64_t iteration) {
    const std::uint64_t rotating = config_.registers - schedule_.fixed_registers;
    if (which.kind == Register::Kind::kRotating) {
      return file_.at(schedule_.fixed_registers + (which.number + rotating - iteration % rotating) % rotating);
    }
    return which.kind == Register::Kind::kFixed ? file_.at(which.number) : memory_;
  }

  std::vector<std::optional<Name>> needs(const Operation& operation, std::uint64_t group, std::uint64_t column) const {
    if (operation.op == Op::kTranspose) {
      return {Name{operation.word, group, column, true}};
    }
    std::vector<std::optional<Name>> names;
    for (const unsigned source : words_.at(operation.word).step->sources) {
      const auto maker = words_.find(source);
      if (maker == words_.end()) {
        names.emplace_back();
      } else if (const std::optional<unsigned> loop = maker->second.loop) {
        names.emplace_back(Name{source, group, operation.op == Op::kReduce ? trips_[*loop] - 1 : column, false});
      } else {
        names.emplace_back(Name{source, group, 0, false});
      }
    }
    if (operation.op == Op::kAccumulate && column > 0) {
      names.emplace_back(Name{operation.word, group, column - 1, false});
    }
    return names;
  }

  void check_memory_order(const Word& own, std::uint64_t group, std::uint64_t column) {
    for (const auto& [word, other] : words_) {
      const bool after_store = other.step->op == Op::kStore && other.step->immediate == own.step->immediate;
      const bool after_load = other.step->op == Op::kLoad && own.step->op == Op::kStore;
      if (word < own.step->word && other.loop.has_value() == own.loop.has_value() && (after_store || after_load)) {
        const auto earlier = issued_.find({word, group, column, other.step->transposed});
        ASSERT_NE(earlier, issued_.end());
        ASSERT_LE(earlier->second + (after_store ? config_.store.latency.count() : 1), now_);
      }
    }
  }

  void issue(const Operation& operation, std::uint64_t iteration, std::uint64_t group, std::uint64_t column) {
    const Word& word = words_.at(operation.word);
    const Name name{operation.word, group, column, operation.op == Op::kLoad && word.step->transposed};
    ASSERT_TRUE(issued_.emplace(name, now_).second);
    const auto names = needs(operation, group, column);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i]) {
        ASSERT_EQ(cell(operation.sources.at(i), iteration), *names[i]) << "cycle " << now_;
      }
    }
    if (operation.op == Op::kLoad || operation.op == Op::kStore) {
      check_memory_order(word, group, column);
    }
    landing_.insert({now_ + slots_of(config_, info_of(operation.op)->slot).latency.count(),
                     {&cell(operation.result, iteration), name}});
  }

  const VpuConfig& config_;
  const Schedule& schedule_;
  Trips trips_;
  std::map<unsigned, Word> words_;
  std::vector<Name> file_;
  Name memory_;
  std::map<Name, std::uint64_t> issued_;
  std::multimap<std::uint64_t, std::pair<Name*, Name>> landing_;
  std::uint64_t now_ = 0;
};

Builder random_program(std::mt19937& random) {
  Builder p;
  std::vector<Float> values{p.load(9), p.parameter(0)};
  const auto pick = [&] { return values[values.size() - 1 - random() % std::min<std::size_t>(values.size(), 5)]; };
  for (auto loops = 1 + random() % 3; loops > 0; --loops) {
    const std::size_t outside = values.size();
    const Accumulator<float> sum = p.columns(0, [&] {
      for (auto steps = 1 + random() % 12; steps > 0; --steps) {
        const Float a = pick();
        const Float b = pick();
        switch (random() % 8) {
          case 0:
            values.push_back(p.load(random() % 2));
            break;
          case 1:
            values.push_back(p.load_transposed(2));
            break;
          case 2:
            values.push_back(exp(a));
            break;
          case 3:
            values.push_back(rotate(a, 1));
            break;
          case 4:
            p.store(1, a);
            break;
          default:
            values.push_back(a * b);
        }
      }
      return running_sum(pick());
    });
    values.resize(outside);
    values.push_back(reduce(sum));
  }
  p.store(9, pick());
  return p;
}

TEST(VpuPacker, SteppedBundlesKeepToSlotsLatenciesAndRegistersAndTakeTheStaticCount) {
  std::mt19937 random(1);
  const auto upto = [&](unsigned most) { return static_cast<unsigned>(1 + random() % most); };
  std::vector<Code> codes{checked(programs::kAdd), checked(programs::kSoftmax), checked(programs::kRmsNorm),
                          checked(programs::kFlashStep<Masking::kCausal>)};
  while (codes.size() < 60) {
    codes.push_back(checked(random_program(random)));
  }
  std::map<std::pair<bool, bool>, unsigned> seen;
  for (const Code& code : codes) {
    SCOPED_TRACE(disassemble(code));
    VpuConfig config{.registers = 12 + upto(52)};
    for (VpuSlots* slots : {&config.alu, &config.load, &config.store, &config.transcendental, &config.cross_lane}) {
      *slots = {upto(4), Cycles{upto(slots == &config.cross_lane ? 40 : 6)}};
    }
    Packer packer(code, config);
    ASSERT_TRUE(packer.fits());
    for (const auto& [groups, count] : {std::pair{1U, upto(9)}, {upto(40), upto(6)}, {upto(4), 100 + upto(100)}}) {
      const Trips trips = all_trips(count);
      const Schedule schedule = packer.pack(groups, trips);
      ++seen[{schedule.unrolled, schedule.jam > 1}];
      EXPECT_EQ(Stepper(code, config, schedule, trips).run(groups), packer.cycles(groups, trips).count());
      ASSERT_FALSE(HasFailure()) << disassemble(code, schedule);
    }
  }
  EXPECT_EQ(seen.size(), 4) << "each form of schedule must have come up";
}

TEST(VpuPacker, OneAddTakesALoadAnAddAndAStore) {
  const VpuConfig config;
  Packer packer(checked(programs::kAdd), config);
  EXPECT_EQ(packer.cycles(1, all_trips(1)).count(), 4 + 2 + 2);
  EXPECT_EQ(packer.cycles(1000, all_trips(1)).count(), 999 + 4 + 2 + 2);
}

/// The cycles that the busiest kind of slot needs for one row group.
double slot_bound(std::span<const Section> sections, const VpuConfig& config, unsigned trips) {
  PerSlot<double> cycles{};
  for (const Section& section : sections) {
    for (const Step& step : section.steps) {
      const Slot slot = info_of(step.op)->slot;
      cycles[index_of(slot)] += (section.loop ? trips : 1.0) / slots_of(config, slot).count;
    }
  }
  return std::ranges::max(cycles);
}

TEST(VpuPacker, LongRunsApproachTheSlotBoundWhateverTheRowsLength) {
  const VpuConfig config;
  for (const Code& code :
       {checked(programs::kAdd), checked(programs::kBiasRelu), checked(programs::kSoftmax), checked(programs::kRmsNorm),
        checked(programs::kFlashStep<Masking::kNone>), checked(programs::kFlashStep<Masking::kCausal>),
        checked(programs::kFlashStep<Masking::kTile>)}) {
    Packer packer(code, config);
    for (const unsigned count : {1U, 2U, 4U, 7U, 32U, 128U}) {
      const double ratio =
          packer.cycles(1024, all_trips(count)).real() / 1024 / slot_bound(code.sections, config, count);
      EXPECT_THAT(ratio, testing::AllOf(testing::Ge(1), testing::Le(1.15))) << count << " trips of\n"
                                                                            << disassemble(code);
    }
    // Loops too long to unroll run one after another, each at its own bound.
    double sum = 0;
    for (const Section& section : code.sections) {
      sum += slot_bound({&section, 1}, config, 5000);
    }
    EXPECT_LE(packer.cycles(1024, all_trips(5000)).real() / 1024, 1.05 * sum) << disassemble(code);
  }
}

TEST(VpuPacker, EachResourceShowsInTheCycles) {
  const auto cycles = [](const VpuConfig& config) {
    return Packer(checked(programs::kSoftmax), config).cycles(64, all_trips(4));
  };
  for (const VpuConfig& worse : {VpuConfig{.registers = 6},
                                 {.alu = {1, 2_cycles}},
                                 {.load = {1, 4_cycles}},
                                 {.store = {1, 50_cycles}},
                                 {.cross_lane = {2, 100_cycles}}}) {
    EXPECT_GT(cycles(worse), cycles({}));
  }
  EXPECT_LT(cycles({.transcendental = {2, 8_cycles}}), cycles({}));
}

TEST(VpuDisassembler, ShowsCodeAndBundles) {
  const VpuConfig config;
  const Packer packer(checked(programs::kBiasRelu), config);
  EXPECT_EQ(disassemble(packer.code()),
            "for columns of [0]:\n  v1 = load [0]\n  v2 = load [1]\n  v3 = fadd v1, v2\n  v6 = fmax v3, 0x0\n  store "
            "v6, [2]\n");
  EXPECT_THAT(disassemble(packer.code(), packer.pack(101, all_trips(1))),
              testing::ContainsRegex("interval 1, length 10\n +0: r[0-9]+ = load .0. [|] .* = fadd r[0-9]+, r[0-9]+ @4 "
                                     "[|] .* store r[0-9]+, .2. @8\n"));
}

TEST(VpuCode, MistakesAreNamed) {
  const auto problem = [](auto write) {
    const Builder p = build(write);
    return std::get<std::string>(check_code({p.data(), p.size()}, 128));
  };
  EXPECT_THAT(problem([](Builder& p) { p.load(0); }), HasSubstr("stores nothing"));
  EXPECT_THAT(problem([](Builder& p) { p.load(10); }), HasSubstr("word 0 (load): it names operand 10"));
  EXPECT_THAT(problem([](Builder& p) { p.parameter(8); }), HasSubstr("parameter 8"));
  EXPECT_THAT(problem([](Builder& p) { p.column(); }), HasSubstr("only inside a loop"));
  EXPECT_THAT(problem([](Builder& p) { p.emit(Op::kConstant); }), HasSubstr("ends before its value"));
  EXPECT_THAT(problem([](Builder& p) { p.emit(Op::kExp, 3); }), HasSubstr("no value made before"));
  EXPECT_THAT(problem([](Builder& p) { p.columns(0, [&] { p.columns(1, [] {}); }); }), HasSubstr("do not nest"));
  EXPECT_THAT(problem([](Builder& p) { p.store(1, p.columns(0, [&] { return p.load(0); })); }), HasSubstr("has ended"));
  EXPECT_THAT(problem([](Builder& p) { p.columns(0, [&] { reduce(running_sum(p.load(0))); }); }),
              HasSubstr("outside any loop"));
  EXPECT_THAT(problem([](Builder& p) { p.columns(0, [&] { rotate(p.load(0), 128); }); }), HasSubstr("lane 128"));
}

}  // namespace
}  // namespace systole::vpu
