#include <bit>
#include <fstream>
#include <map>
#include <systole/dma/dma_engine.hpp>
#include <systole/vcd/trace_bridge.hpp>

#include "models/bench.hpp"
#include "scratch_folder.hpp"

namespace systole {
namespace {

using namespace bench;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

/// The changes of one variable: picoseconds, and the value as written.
using Wave = std::vector<std::pair<std::uint64_t, std::string>>;

std::map<std::string, Wave> parse(const std::string& path) {
  std::ifstream in(path);
  std::map<std::string, std::string> names;
  std::vector<std::string> scopes{""};
  std::string word;
  std::string code;
  while (in >> word && word != "$enddefinitions") {
    if (word == "$scope") {
      in >> word >> word;
      scopes.push_back(word == "SystemC" ? "" : scopes.back() + word + ".");
    } else if (word == "$upscope") {
      scopes.pop_back();
    } else if (word == "$var") {
      in >> word >> word >> code >> word;
      names[code] = scopes.back() + word;
    }
  }
  while (in >> word && word != "$dumpvars") {
  }
  std::map<std::string, Wave> waves;
  for (std::uint64_t time = 0; in >> word;) {
    if (word[0] == '#') {
      time = std::stoull(word.substr(1));
    } else if (word[0] == 'b' || word[0] == 'r') {
      in >> code;
      waves[names.at(code)].emplace_back(time, word.substr(1));
    } else if (word[0] != '$') {
      waves[names.at(word.substr(1))].emplace_back(time, word.substr(0, 1));
    }
  }
  return waves;
}

std::string text_of(std::string bits) {
  bits.insert(0, (8 - bits.size() % 8) % 8, '0');
  std::string text;
  for (std::size_t i = 0; i < bits.size(); i += 8) {
    text += static_cast<char>(std::stoi(bits.substr(i, 8), nullptr, 2));
  }
  return text.substr(0, text.find(' '));
}

/// Nanoseconds at each value, up to the last change.
std::map<std::string, std::uint64_t> time_at(const Wave& wave) {
  std::map<std::string, std::uint64_t> total;
  for (std::size_t i = 1; i < wave.size(); ++i) {
    const std::string& value = wave[i - 1].second;
    total[value.size() == 1 ? value : text_of(value)] += (wave[i].first - wave[i - 1].first) / 1000;
  }
  return total;
}

struct Trace {
  Trace() { file->set_time_unit(1, sc_core::SC_PS); }

  std::map<std::string, Wave> close() const {
    sc_core::sc_close_vcd_trace_file(file);
    return parse(stem + ".vcd");
  }

  ScratchFolder folder;
  std::string stem = (folder.path() / "soc").string();
  sc_core::sc_trace_file* file = sc_core::sc_create_vcd_trace_file(stem.c_str());
};

struct Shown : Unit {
  Shown(const sc_core::sc_module_name& name, Frequency frequency) : Unit(name, "shown", frequency, {}) {}
  Cycles last_active() const override { return {}; }
  std::vector<std::pair<State, Cycles>> cycles_before(Cycles /*end*/) const override { return {}; }

  Probe& count = declare_probe({"count", ProbeKind::kNumber, 4});
  Probe& level = declare_probe({"level", ProbeKind::kReal, 64, "lane[2]"});
  Probe& busy = declare_probe({"busy", ProbeKind::kSpans, 1});
};

TEST(TraceBridge, OneFileHoldsTheHostsSignalsAndTheCyclesOfEachUnitsRecord) {
  Rig<DmaEngine> rig({.startup = 30_cycles}, {.read_width = 64_B, .write_width = 64_B, .latency = 5_cycles});
  const Trace trace;
  sc_core::sc_signal<bool> copying("copying");
  sc_core::sc_trace(trace.file, copying, "soc.copying");
  const std::vector sets{&rig.unit.probes(), &rig.sram.probes()};
  const TraceBridge bridge("bridge", trace.file, select_probes(sets, {}));
  rig.simulate([&] {
    for (const std::uint64_t size : {640U, 6400U}) {
      sc_core::wait(ns(10));
      copying.write(true);
      rig.queue.submit({kSram, kSram + 0x1'0000, size});
      rig.queue.drain();
      copying.write(false);
    }
  });
  const auto waves = trace.close();

  const Cycles end = rig.unit.last_active();
  const std::string dma = rig.unit.name();
  auto states = time_at(waves.at(dma + ".state"));
  for (const auto& [state, cycles] : rig.unit.record(end).cycles) {
    EXPECT_EQ(states[std::string(name_of(state))], cycles.count()) << name_of(state);
  }
  EXPECT_EQ(states["startup"], 2 * 30);
  EXPECT_EQ(time_at(waves.at(rig.sram.name() + std::string(".busy")))["1"], 2 * (10 + 5) + 2 * (100 + 5));
  EXPECT_THAT(waves.at(dma + ".busy").back(), Pair(1000 * end.count(), "0"));
  EXPECT_THAT(waves.at("soc.copying"),
              ElementsAre(Pair(0, "0"), Pair(10'000, "1"), Pair(70'000, "0"), Pair(80'000, "1"), Pair(320'000, "0")));
}

TEST(TraceBridge, ReportsAheadOfTheSimulationShowAtTheirTimeOnTheirOwnClock) {
  Shown fast("fast[0]", 1_GHz);
  Shown slow("slow", 250_MHz);
  const Trace trace;
  const TraceBridge bridge("bridge", trace.file,
                           select_probes(std::vector{probes_under(fast).at(0), probes_under(slow).at(0)}, {}));
  sc_core::sc_spawn([&] {
    fast.count.set(9_cycles, 0x13);
    fast.count.set(4_cycles, 1);
    fast.count.set(4_cycles, 2);
    fast.level.set(2_cycles, std::bit_cast<std::uint64_t>(-1.5));
    slow.busy.span(8_cycles, 9_cycles);
    slow.busy.span(2_cycles, 5_cycles);
    slow.busy.span(1_cycles, 3_cycles);
    slow.busy.span(5_cycles, 6_cycles);
  });
  sc_core::sc_start();
  EXPECT_EQ(sc_core::sc_time_stamp(), ns(4 * (9 + 1)));
  const auto waves = trace.close();
  EXPECT_THAT(waves.at("fast_0.count"), ElementsAre(Pair(0, "0"), Pair(4000, "10"), Pair(9000, "11")));
  EXPECT_THAT(waves.at("fast_0.lane_2.level"), ElementsAre(Pair(0, "0"), Pair(2000, "-1.5")));
  EXPECT_THAT(waves.at("slow.busy"),
              ElementsAre(Pair(0, "0"), Pair(4000, "1"), Pair(24000, "0"), Pair(32000, "1"), Pair(36000, "0")));
}

TEST(TraceBridge, AnIdleModelSchedulesNothing) {
  Rig<DmaEngine> rig;
  const Trace trace;
  const TraceBridge bridge("bridge", trace.file, select_probes(probes_under(rig.unit), {}));
  sc_core::sc_start();
  EXPECT_EQ(sc_core::sc_time_stamp(), ns(0));
  sc_core::sc_start(ns(5));
  EXPECT_EQ(trace.close().at(rig.unit.name() + std::string(".state")).size(), 1);
}

TEST(TraceBridge, ANullFileIsRefused) {
  EXPECT_THAT([] { const TraceBridge bridge("bridge", nullptr, {}); },
              testing::ThrowsMessage<InputError>(HasSubstr("bridge: the trace file is null")));
}

}  // namespace
}  // namespace systole
